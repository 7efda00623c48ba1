target_sources(heed PRIVATE dispatch.cpp)
heed_kernel_sources(additive_scores.cpp dropout.cpp gru.cpp softmax.cpp)
heed_kernel_sources(activation.cpp norm.cpp parts.cpp rotation.cpp)
