heed_internal_layer(heed_io
  files.cpp
  json.cpp
  public_safetensors.cpp
  safetensors.cpp
  settings.cpp
  system_files_${heed_system}.cpp
  tensor_files.cpp
)
target_link_libraries(heed_io PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
# Optimising the JSON library further doubles its compile time and gains nothing.
target_compile_options(heed_io PRIVATE $<$<CONFIG:Release>:-O1>)
