# The library does the work, and optimising these files would double their compile time.
function(heed_program_library name)
  add_library(${name} STATIC ${ARGN})
  target_compile_features(${name} PUBLIC cxx_std_20)
  heed_warnings(${name})
  heed_signed_indices(${name})
  target_compile_options(${name} PRIVATE ${heed_unoptimised_flags})
endfunction()

function(heed_model_program name library)
  heed_example(${name} ${library} ${name}.cpp)
  heed_signed_indices(${name})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${heed_example_folder}")
endfunction()

heed_program_library(heed_model_programs command_line.cpp model_program.cpp)
target_include_directories(heed_model_programs PUBLIC .)
target_link_libraries(heed_model_programs PUBLIC heed::transformer heed_heat_map CLI11::CLI11 PRIVATE nlohmann_json::nlohmann_json)
