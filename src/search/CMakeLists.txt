heed_internal_layer(heed_search beam_search.cpp decoder_paths.cpp penalties.cpp sampling.cpp)
target_link_libraries(heed_search PRIVATE Eigen3::Eigen)
