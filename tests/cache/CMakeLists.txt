heed_add_test(test_cache kv_cache_test.cpp)
