target_sources(test_internal PRIVATE text_test.cpp)
target_link_libraries(test_internal PRIVATE heed_text)
