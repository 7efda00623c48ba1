target_sources(heed PRIVATE
  alibi.cpp
  backward.cpp
  backward_plan.cpp
  backward_tasks.cpp
  call_memory.cpp
  exact.cpp
  forward.cpp
  heads.cpp
  merge.cpp
  plan.cpp
  problem.cpp
  score_terms.cpp
  tiny_call.cpp
  vectors.cpp
)
