heed_internal_layer(heed_search beam_search.cpp penalties.cpp sampling.cpp)
