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
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  heed_warnings(${target})
endfunction()

# Compiles HEED_KERNEL_SOURCES in the namespace `isa` and adds them to heed. They are optimised in every build type:
# unoptimised, they would export copies of the standard library's inline functions that use wide instructions.
function(heed_add_kernels isa vector_bytes)
  set(target heed_kernels_${isa})
  add_library(${target} OBJECT ${HEED_KERNEL_SOURCES})
  heed_library_sources(${target} heed_eigen_${isa})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE HEED_ISA=${isa} HEED_VECTOR_BYTES=${vector_bytes} EIGEN_NO_DEBUG)
  target_compile_options(${target} PRIVATE -O2 -ftree-vectorize -ffp-contract=fast -fno-trapping-math -fno-lto ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns about its own AVX-512 headers, and its -O2 leaves loops of unknown length scalar.
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized -fvect-cost-model=dynamic -finline)
  endif()
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF CXX_VISIBILITY_PRESET hidden)
  target_sources(heed PRIVATE $<TARGET_OBJECTS:${target}>)
  set(HEED_INSTRUCTION_SETS ${HEED_INSTRUCTION_SETS} ${isa} PARENT_SCOPE)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef HEED_TARGET_IS_X86_64)

set(HEED_INSTRUCTION_SETS)
if(HEED_TARGET_IS_X86_64)
  set(heed_avx2_flags -march=x86-64 -mavx2 -mfma -mf16c)
  heed_add_kernels(baseline 16 -march=x86-64)
  heed_add_kernels(avx2 32 ${heed_avx2_flags} -mtune=haswell)
  heed_add_kernels(avx512 64 ${heed_avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mtune=skylake-avx512
                   -mprefer-vector-width=512)
  target_compile_definitions(heed PRIVATE HEED_HAS_X86_KERNELS)
else()
  heed_add_kernels(baseline 16)
endif()
