heed_add_test(test_base parallel_for_test.cpp)
