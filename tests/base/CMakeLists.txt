heed_add_test(test_base eigen_expressions_test.cpp tensor_test.cpp parallel_for_test.cpp thread_pool_test.cpp wide_test.cpp)
if(UNIX AND NOT EMSCRIPTEN)  # the others have neither forks nor control groups
  target_sources(test_base PRIVATE cpu_quota_test.cpp fork_test.cpp)
endif()

foreach(rule exports extensions includes)
  add_test(NAME ${rule} COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_${rule}.cmake)
endforeach()

# The script builds with no flags but its own.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS AND NOT BUILD_SHARED_LIBS)
  add_test(NAME layout_flags COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/check_layout_flags.sh
           ${CMAKE_CURRENT_SOURCE_DIR}/layout_flags.cpp ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include
           $<TARGET_FILE:heed> -pthread)
endif()
