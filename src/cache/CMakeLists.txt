target_sources(heed PRIVATE
  cache_store.cpp
)
