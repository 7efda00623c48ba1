heed_kernel_sources(backward.cpp decode.cpp formula.cpp tiles.cpp)
