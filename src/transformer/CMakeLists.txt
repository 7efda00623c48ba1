add_library(heed_transformer
  families.cpp
  generation.cpp
  generation_settings.cpp
  loading.cpp
  model.cpp
  passes.cpp
  relative_positions.cpp
  safetensors.cpp
  settings.cpp
  tensor_files.cpp
)
add_library(heed::transformer ALIAS heed_transformer)
heed_model_sources(heed_transformer)
target_link_libraries(heed_transformer PUBLIC heed::heed
                      PRIVATE $<BUILD_INTERFACE:heed_io> $<BUILD_INTERFACE:heed_search>
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# These run once for a model. Optimising them further doubles their compile time and gains nothing.
set_source_files_properties(families.cpp generation_settings.cpp settings.cpp tensor_files.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
