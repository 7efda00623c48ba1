heed_kernel_sources(matrix_product.cpp micro_kernel.cpp)
