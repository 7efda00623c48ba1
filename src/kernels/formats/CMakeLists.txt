heed_kernel_sources(packing.cpp)
