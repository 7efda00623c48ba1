target_sources(heed PRIVATE
  cache_store.cpp
  page_list.cpp
  page_pool.cpp
  quantise.cpp
  segments.cpp
  shared_pages.cpp
)
