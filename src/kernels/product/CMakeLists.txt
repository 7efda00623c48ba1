target_sources(heed PRIVATE dispatch.cpp)
heed_kernel_sources(epilogue.cpp float_panels.cpp micro_kernel.cpp strided_product.cpp)
heed_integer_kernel_sources(integer_panels.cpp)
