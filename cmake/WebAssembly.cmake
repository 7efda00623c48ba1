# What heed needs of Emscripten. A program gets the public part by linking heed::attention or heed::heed.
set(heed_wasm_flags -msimd128)
if(HEED_BUILD_TESTS)
  # The tests start threads, and wait for them in main(). Every object of a program must be built for that.
  list(APPEND heed_wasm_flags -pthread)
  add_link_options(-pthread -sPROXY_TO_PTHREAD=1 -sEXIT_RUNTIME=1 -Wno-pthreads-mem-growth)
  add_link_options(-O1)  # beyond that, each test takes a minute to link
endif()

# By default no exception can be caught. All of a program must catch them in one way, so its own choice stands.
if(NOT CMAKE_CXX_FLAGS MATCHES "-f(wasm-)?exceptions")
  set(heed_exception_flag -fwasm-exceptions)
  if("${CMAKE_CXX_FLAGS};${heed_wasm_flags}" MATCHES "-pthread" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 15)
    set(heed_exception_flag -fexceptions)  # with threads, its native exceptions match no handler by type
  endif()
  list(APPEND heed_wasm_flags ${heed_exception_flag})
endif()
add_compile_options(${heed_wasm_flags})

# Newer releases give 64 KB of stack, while heed needs 96 KB and a product of Eigen's 256 KB. They still know this name
# for STACK_SIZE. The heap would end at 16 MB.
set(HEED_WASM_MEMORY -sTOTAL_STACK=1MB -sDEFAULT_PTHREAD_STACK_SIZE=1MB -sALLOW_MEMORY_GROWTH=1
    CACHE STRING "Emscripten's memory settings for programs that link heed")
foreach(library heed_attention heed)
  target_compile_options(${library} INTERFACE ${heed_exception_flag})
  target_link_options(${library} PUBLIC ${heed_exception_flag} INTERFACE ${HEED_WASM_MEMORY})
endforeach()
