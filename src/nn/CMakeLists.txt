target_sources(heed PRIVATE
  activate.cpp
  adam.cpp
  idle_rows.cpp
  layer_heads.cpp
  layer_operations.cpp
  layer_shape.cpp
  linear.cpp
  multiply.cpp
  norm.cpp
  packed_linear.cpp
  packed_matrix.cpp
  rotate.cpp
  row_blocks.cpp
  staged_tokens.cpp
  trainable_linear.cpp
  weight_memory.cpp
)
target_sources(heed PRIVATE balance.cpp
  block.cpp)
