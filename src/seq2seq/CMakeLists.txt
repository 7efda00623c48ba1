add_library(heed_seq2seq
  adam.cpp
  beam_search.cpp
  checkpoint.cpp
  evaluation.cpp
  files.cpp
  model.cpp
  model_file.cpp
  pairs.cpp
  safetensors.cpp
  text.cpp
  training.cpp
  vocabulary.cpp
)
add_library(heed::seq2seq ALIAS heed_seq2seq)
heed_library_sources(heed_seq2seq heed_eigen)
target_compile_features(heed_seq2seq PRIVATE cxx_std_20)
# Containers are indexed with the signed Index.
target_compile_options(heed_seq2seq PRIVATE -Wno-sign-conversion)
target_link_libraries(heed_seq2seq PUBLIC heed::heed PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Optimising the JSON library further doubles its compile time and gains nothing.
set_source_files_properties(safetensors.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
