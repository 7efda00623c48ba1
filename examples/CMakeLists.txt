add_library(heed_heat_map STATIC common/heat_map.cpp)
target_include_directories(heed_heat_map PUBLIC common)
target_compile_features(heed_heat_map PUBLIC cxx_std_17)
