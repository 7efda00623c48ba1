heed_add_test(test_transformer MATRIX_UNIT checkpoint.cpp families_test.cpp folder_test.cpp image_processor_test.cpp
              inspection_test.cpp model_test.cpp plain_model.cpp vision_test.cpp)
if(heed_tests_replace_new)
  target_sources(test_transformer PRIVATE ../support/allocations.cpp memory_test.cpp)
endif()
target_link_libraries(test_transformer PRIVATE heed::transformer nlohmann_json::nlohmann_json)
heed_signed_indices(test_transformer)
