target_sources(heed PRIVATE
  adam.cpp
  layer_operations.cpp
  layer_shape.cpp
)
target_sources(heed PRIVATE activate.cpp norm.cpp rotate.cpp row_blocks.cpp)
