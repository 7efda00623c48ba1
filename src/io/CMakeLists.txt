heed_internal_layer(heed_io files.cpp json.cpp safetensors.cpp system_files_${heed_system}.cpp)
target_link_libraries(heed_io PRIVATE nlohmann_json::nlohmann_json)
# Optimising the JSON library further doubles its compile time and gains nothing.
set_source_files_properties(json.cpp safetensors.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
