# How the library's own sources are compiled. These flags come after a parent project's, so they win; none is public.

function(heed_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${HEED_WERROR}>:-Werror>)
endfunction()

# Eigen gets a name of its own, so that the linker cannot merge our templates with the user's or with those of another
# instruction set. IEEE behaviour is restored under a parent's -ffast-math.
function(heed_library_sources target eigen_name)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE Eigen=${eigen_name} EIGEN_DONT_PARALLELIZE)
  target_compile_options(${target} PRIVATE -fno-fast-math -fno-math-errno)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    # Tuning for Skylake, GCC 12.2 turns a branch with several assignments into conditional moves on stale flags.
    target_compile_options(${target} PRIVATE --param=max-rtl-if-conversion-insns=1)
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF HEED_USES_INTERNALS ON)
  if(BUILD_SHARED_LIBS)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  endif()
  heed_warnings(${target})
endfunction()

# Makes a target whose sources are compiled for `isa`, and join heed. They are optimised in every build type:
# unoptimised, they would export copies of the standard library's inline functions that use wide instructions.
function(heed_add_kernels name isa)
  set(target heed_kernels_${name})
  add_library(${target} OBJECT)
  heed_library_sources(${target} heed_eigen_${isa})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE HEED_ISA=${isa} HEED_INTEGER_ISA=${name}
                             HEED_VECTOR_BYTES=${heed_${isa}_bytes} EIGEN_NO_DEBUG)
  target_compile_options(${target} PRIVATE -O2 -ftree-vectorize -ffp-contract=fast -fno-trapping-math -fno-lto
                         ${heed_${isa}_flags})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns about its own AVX-512 headers, and its -O2 leaves loops of unknown length scalar.
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized -fvect-cost-model=dynamic -finline)
  endif()
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF CXX_VISIBILITY_PRESET hidden)
  target_sources(heed PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef HEED_TARGET_IS_X86_64)

# src/kernels/targets.cpp chooses among these by the same features.
set(HEED_INSTRUCTION_SETS baseline)
set(HEED_VNNI_SETS)
set(heed_baseline_bytes 16)
if(HEED_TARGET_IS_X86_64)
  list(APPEND HEED_INSTRUCTION_SETS avx2 avx512)
  set(HEED_VNNI_SETS avx2 avx512)
  set(heed_baseline_flags -march=x86-64)
  set(heed_avx2_bytes 32)
  set(heed_avx2_flags -march=x86-64 -mavx2 -mfma -mf16c -mtune=haswell)
  set(heed_avx512_bytes 64)
  set(heed_avx512_flags -march=x86-64 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl
      -mtune=skylake-avx512 -mprefer-vector-width=512)
  target_compile_definitions(heed PRIVATE HEED_HAS_X86_KERNELS)
endif()
foreach(isa IN LISTS HEED_INSTRUCTION_SETS)
  heed_add_kernels(${isa} ${isa})
endforeach()

# Sources that are compiled once for each vector width.
function(heed_kernel_sources)
  foreach(isa IN LISTS HEED_INSTRUCTION_SETS)
    target_sources(heed_kernels_${isa} PRIVATE ${ARGN})
  endforeach()
endfunction()

# Sources with integer products, in the namespace HEED_INTEGER_ISA. They alone are compiled again for VNNI, and call
# the other kernels of their width. No compiler flag allows VNNI, so it appears only where simd/integers.hpp writes it.
function(heed_integer_kernel_sources)
  heed_kernel_sources(${ARGN})
  foreach(isa IN LISTS HEED_VNNI_SETS)
    if(NOT TARGET heed_kernels_${isa}_vnni)
      heed_add_kernels(${isa}_vnni ${isa})
      target_compile_definitions(heed_kernels_${isa}_vnni PRIVATE HEED_HAS_VNNI)
    endif()
    target_sources(heed_kernels_${isa}_vnni PRIVATE ${ARGN})
  endforeach()
endfunction()
