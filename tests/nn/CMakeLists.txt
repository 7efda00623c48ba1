heed_add_test(test_nn adam_test.cpp layer_test.cpp learned_scores_test.cpp)
heed_add_test(test_parts parts_test.cpp)
