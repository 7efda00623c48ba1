heed_internal_layer(heed_text line_reader.cpp unicode.cpp vocabulary.cpp)
