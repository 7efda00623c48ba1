# What the libraries of models share. They are C++20, and index containers with the signed Index.
function(heed_model_sources target)
  heed_library_sources(${target} heed_eigen)
  target_compile_features(${target} PRIVATE cxx_std_20)
  heed_signed_indices(${target})
  if(heed_utf8proc_is_compiled_in AND target STREQUAL "heed_unicode")
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
endfunction()

# An internal layer. Its objects join each library that links $<BUILD_INTERFACE:name>, so it is neither installed nor
# built for its own sake.
function(heed_internal_layer name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  heed_model_sources(${name})
endfunction()
