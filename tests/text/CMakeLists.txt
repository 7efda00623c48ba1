heed_add_test(test_text ../transformer/checkpoint.cpp chat_test.cpp classifier_test.cpp embedder_test.cpp generator_test.cpp
              lines_test.cpp tokeniser_test.cpp)
if(HEED_BUILD_EXAMPLES)
  target_sources(test_text PRIVATE programs_test.cpp)
  target_link_libraries(test_text PRIVATE heed_console heed_heat_map)
  target_compile_definitions(test_text PRIVATE PROGRAMS_FOLDER="$<TARGET_FILE_DIR:embed>")
  add_dependencies(test_text embed classify rerank translate generate search)
endif()
if(TARGET guide_pretrained_1)
  target_sources(test_text PRIVATE guide_test.cpp)
  target_compile_definitions(test_text PRIVATE GUIDE_PROGRAM="$<TARGET_FILE:guide_pretrained_1>")
  add_dependencies(test_text guide_pretrained_1)
endif()

if(CMAKE_HOST_UNIX)
  add_test(NAME fetch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch_test.sh ${PROJECT_SOURCE_DIR}/run)
endif()

add_executable(text_requests text_requests.cpp)  # for the comparison with transformers
target_compile_features(text_requests PRIVATE cxx_std_20)
target_compile_options(text_requests PRIVATE ${heed_unoptimised_flags})
set_target_properties(text_requests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${heed_test_folder}")
heed_warnings(text_requests)

foreach(target test_text text_requests)
  target_link_libraries(${target} PRIVATE heed::text nlohmann_json::nlohmann_json)
  heed_signed_indices(${target})
endforeach()
