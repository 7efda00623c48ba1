heed_add_test(test_nn layer_test.cpp learned_scores_test.cpp)
heed_add_test(test_parts parts_test.cpp)
