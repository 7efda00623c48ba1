target_sources(heed PRIVATE
  alibi.cpp
  backward.cpp
  decode.cpp
  exact.cpp
  forward.cpp
  head.cpp
  merge.cpp
  problem.cpp
  score_terms.cpp
  vectors.cpp
)
