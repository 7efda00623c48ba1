# Compiler flags by their purpose, as GCC and Clang, MSVC, and clang-cl spell them. CMake sets MSVC for the last two.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles([[
  #if !(defined(__x86_64__) || defined(_M_X64)) || defined(_M_ARM64EC)
  #error
  #endif
  int main() {}
]] HEED_TARGET_IS_X86_64)
if(NOT HEED_TARGET_IS_X86_64)
  check_cxx_source_compiles([[
    #ifndef __aarch64__
    #error
    #endif
    int main() {}
  ]] HEED_TARGET_IS_AARCH64)
endif()

# What GCC and Clang take as it is, and clang-cl after /clang:.
set(heed_ieee_flags -fno-fast-math -fno-math-errno)
set(heed_lean_flags -O2 -ftree-vectorize)  # -O3 adds a third to the code, and no speed
set(heed_kernel_flags -O2 -ftree-vectorize -ffp-contract=fast -fno-trapping-math -fno-lto)
if(HEED_TARGET_IS_X86_64)
  list(APPEND heed_kernel_flags -march=x86-64)  # so that only a target's own flags add instructions
endif()

if(MSVC)
  set(heed_warning_flags /W3 $<$<BOOL:${HEED_WERROR}>:/WX>)
  set(heed_unoptimised_flags /Od)
  set(heed_lean_flags)
  add_compile_options(/utf-8 /permissive- /Zc:__cplusplus /bigobj)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _USE_MATH_DEFINES NOMINMAX)
  # Kernels are optimised in a debug build too, and MSVC refuses that beside its run-time checks.
  string(REGEX REPLACE "[-/]RTC[1csu]+" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  set(CMAKE_MSVC_RUNTIME_CHECKS "")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    foreach(purpose ieee kernel)
      list(TRANSFORM heed_${purpose}_flags PREPEND /clang:)
    endforeach()
    list(PREPEND heed_kernel_flags /O2 /Ob2)
  else()
    add_compile_options(/Zc:preprocessor)  # the old one passes __VA_ARGS__ on as one argument
    set(heed_ieee_flags /fp:precise)
    set(heed_kernel_flags /O2 /Ob2 /GL- /fp:contract)
  endif()
else()
  set(heed_warning_flags -Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${HEED_WERROR}>:-Werror>
                         $<$<BOOL:$<TARGET_PROPERTY:HEED_SIGNED_INDICES>>:-Wno-sign-conversion>)
  set(heed_unoptimised_flags -O0)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    # heed's Index has 64 bits there too, so every subscript narrows.
    list(REMOVE_ITEM heed_warning_flags -Wconversion)
  endif()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 warns about its own AVX-512 headers, and its -O2 leaves loops of unknown length scalar.
  list(APPEND heed_kernel_flags -Wno-uninitialized -Wno-maybe-uninitialized -fvect-cost-model=dynamic -finline)
  list(APPEND heed_lean_flags -fvect-cost-model=dynamic)
  if(CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    # Tuning for Skylake, GCC 12.2 turns a branch with several assignments into conditional moves on stale flags.
    list(APPEND heed_ieee_flags --param=max-rtl-if-conversion-insns=1)
  endif()
  if(HEED_TARGET_IS_AARCH64)
    # This pass moves loads up until the micro-kernel's sums no longer fit the registers.
    list(APPEND heed_kernel_flags -fno-schedule-insns)
  endif()
  if(WIN32)
    # GCC aligns Windows's stack to 16 bytes only, yet spills wider registers with aligned moves. Needs binutils 2.38.
    # Unoptimised Eigen has more sections than a plain object file can hold.
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj>")
  endif()
endif()
