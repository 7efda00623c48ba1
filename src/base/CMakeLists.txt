target_sources(heed_attention_objects PRIVATE
  cpu_quota.cpp
  errors.cpp
  formats.cpp
  matrix.cpp
  overlap.cpp
  parallel_for.cpp
  processor.cpp
  tensors.cpp
  thread_pool.cpp
)
