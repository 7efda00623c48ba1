target_sources(heed PRIVATE
  layer_operations.cpp
  layer_shape.cpp
)
