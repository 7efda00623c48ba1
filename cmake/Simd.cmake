# The form of src/kernels/simd/, which form.hpp describes.
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  set(heed_usual_simd extensions)
elseif(MSVC)
  set(heed_usual_simd intrinsics)  # which is the plain form on other processors than x86-64
else()
  set(heed_usual_simd plain)
endif()
set(HEED_SIMD ${heed_usual_simd} CACHE STRING "How kernels are written: extensions, intrinsics or plain")
set_property(CACHE HEED_SIMD PROPERTY STRINGS extensions intrinsics plain)

if(HEED_SIMD STREQUAL "intrinsics")
  add_compile_definitions(HEED_SIMD_INTRINSICS)
elseif(HEED_SIMD STREQUAL "plain")
  add_compile_definitions(HEED_SIMD_PLAIN)
  set(HEED_TARGET_IS_X86_64 OFF)  # so there are no wider kernels
elseif(NOT HEED_SIMD STREQUAL "extensions")
  message(FATAL_ERROR "HEED_SIMD is ${HEED_SIMD}, but must be extensions, intrinsics or plain")
endif()
