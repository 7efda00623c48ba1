heed_kernel_sources(element_wise.cpp)
heed_kernel_sources(activation.cpp norm.cpp parts.cpp rotation.cpp)
