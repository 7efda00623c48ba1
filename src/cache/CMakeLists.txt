target_sources(heed_attention_objects PRIVATE
  cache_store.cpp
  page_list.cpp
  page_pool.cpp
  quantise.cpp
  segments.cpp
  shared_pages.cpp
)
