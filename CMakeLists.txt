cmake_minimum_required(VERSION 3.21)
project(heed VERSION 0.1.0 DESCRIPTION "Attention for C++ programs that use Eigen" LANGUAGES CXX)

option(HEED_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HEED_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(HEED_BUILD_SEQ2SEQ "Build heed::seq2seq, which needs nlohmann-json" ${PROJECT_IS_TOP_LEVEL})
option(HEED_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(HEED_WERROR "Treat warnings in heed's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
find_package(Threads REQUIRED)

add_library(heed
  src/alibi.cpp
  src/backward.cpp
  src/cache_store.cpp
  src/careful.cpp
  src/decode.cpp
  src/forward.cpp
  src/head.cpp
  src/instruction_set.cpp
  src/layer_operations.cpp
  src/layer_shape.cpp
  src/matrix.cpp
  src/merge.cpp
  src/overlap.cpp
  src/problem.cpp
  src/score_terms.cpp
  src/tensors.cpp
  src/thread_pool.cpp
  src/vectors.cpp
)
add_library(heed::heed ALIAS heed)
target_compile_features(heed PUBLIC cxx_std_17)
target_include_directories(heed PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(heed PUBLIC Eigen3::Eigen PRIVATE Threads::Threads)

set(HEED_KERNEL_SOURCES
  src/kernels/backward.cpp
  src/kernels/decode.cpp
  src/kernels/element_wise.cpp
  src/kernels/formula.cpp
  src/kernels/matrix_product.cpp
  src/kernels/packing.cpp
  src/kernels/product.cpp
  src/kernels/table.cpp
  src/kernels/tiles.cpp
)
include(cmake/Kernels.cmake)
heed_library_sources(heed heed_eigen)

if(HEED_BUILD_SEQ2SEQ)
  add_subdirectory(src/seq2seq)
endif()
if(HEED_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(HEED_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HEED_INSTALL)
  include(cmake/Install.cmake)  # last, when all targets exist
endif()
