heed_add_test(test_seq2seq MATRIX_UNIT callers_test.cpp gradient_test.cpp model_test.cpp networks_test.cpp recipe_test.cpp text_test.cpp training_test.cpp)
if(heed_tests_replace_new)
  target_sources(test_seq2seq PRIVATE ../support/allocations.cpp memory_test.cpp)
endif()
if(NOT WIN32)  # which cannot limit the size of a process's files
  target_sources(test_seq2seq PRIVATE full_disk_test.cpp)
endif()
target_link_libraries(test_seq2seq PRIVATE heed::seq2seq)
target_compile_definitions(test_seq2seq PRIVATE HEED_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}")
heed_signed_indices(test_seq2seq)

target_sources(test_seq2seq PRIVATE arrivals_test.cpp evaluation_test.cpp gru_test.cpp pair_files_test.cpp replacing_test.cpp)

if(HEED_BUILD_EXAMPLES AND CMAKE_HOST_UNIX)  # these need its shell and its signals
  foreach(script program files)
    add_test(NAME seq2seq_${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.sh ${heed_system}
             ${CMAKE_CURRENT_SOURCE_DIR}/version-1.safetensors ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:seq2seq>)
  endforeach()
endif()
