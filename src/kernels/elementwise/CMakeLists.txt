heed_kernel_sources(element_wise.cpp)
