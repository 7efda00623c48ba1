heed_add_test(test_nn adam_test.cpp layer_test.cpp learned_scores_test.cpp linear_test.cpp)
heed_add_test(test_parts parts_test.cpp)
target_sources(test_memory PRIVATE layer_memory_test.cpp)  # which replaces operator new

# The other forms of the integer products.
if(HEED_TARGET_IS_X86_64)
  foreach(isa avx2_vnni avx512_no_vnni)
    add_test(NAME test_nn.${isa} COMMAND test_nn --test-case=linear:*)
    set_tests_properties(test_nn.${isa} PROPERTIES ENVIRONMENT HEED_ISA=${isa})
  endforeach()
endif()
