heed_kernel_sources(backward.cpp decode.cpp few_keys.cpp formula.cpp outliers.cpp score_tile.cpp tiles.cpp visibility.cpp)
    heed_integer_kernel_sources(fast_tiles.cpp)
target_sources(heed PRIVATE key_source.cpp)
