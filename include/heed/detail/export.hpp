#pragma once

#include <cstddef>  // for the standard library's own macros

#include "heed/version.hpp"

// Some flags change the layout of the standard types that cross into the library. They become part of each function's
// name, so that a program with other flags than the library's fails to link, with the flag in the message.
#define HEED_TEXT_OF(tokens) #tokens
#define HEED_VALUE_OF(macro) HEED_TEXT_OF(macro)
#if defined(_LIBCPP_ABI_VERSION)
#define HEED_CONTAINERS_TAG "stdlib_libcxx_LIBCPP_ABI_VERSION_" HEED_VALUE_OF(_LIBCPP_ABI_VERSION)
#elif defined(_GLIBCXX_DEBUG)
#define HEED_CONTAINERS_TAG "_GLIBCXX_DEBUG"
#else
#define HEED_CONTAINERS_TAG "no_GLIBCXX_DEBUG"
#endif
#if defined(__x86_64__) && __LDBL_MANT_DIG__ == 53
#define HEED_LONG_DOUBLE_TAG "_mlong_double_64"
#elif defined(__x86_64__) && __LDBL_MANT_DIG__ == 113
#define HEED_LONG_DOUBLE_TAG "_mlong_double_128"
#else
#define HEED_LONG_DOUBLE_TAG ""
#endif
#ifdef _GLIBCXX_USE_CXX11_ABI
#define HEED_STRINGS_TAG "_GLIBCXX_USE_CXX11_ABI_" HEED_VALUE_OF(_GLIBCXX_USE_CXX11_ABI)
#else
#define HEED_STRINGS_TAG ""
#endif

// A shared build exports only what is marked, but for a DLL, whose symbols cannot take the place of a program's own:
// see cmake/Exports.cmake. Microsoft's standard library detects a mismatch of flags by itself.
#if !defined(__GNUC__)
#define HEED_EXPORT(tag)
#elif defined(_WIN32)
#define HEED_EXPORT(tag) __attribute__((abi_tag(tag)))
#else
#define HEED_EXPORT(tag) __attribute__((visibility("default"), abi_tag(tag)))
#endif

// These mark what the headers call in a compiled library. No std::string crosses into heed::heed, as some do into the
// libraries of models.
#define HEED_API HEED_EXPORT(HEED_CONTAINERS_TAG HEED_LONG_DOUBLE_TAG)
#define HEED_MODEL_API HEED_EXPORT(HEED_CONTAINERS_TAG HEED_LONG_DOUBLE_TAG HEED_STRINGS_TAG)

namespace heed::detail {

struct Padded {
  char first;
  void* second;
};
static_assert(alignof(Padded) == alignof(void*), "heed: -fpack-struct and #pragma pack change the layout of its types");

}  // namespace heed::detail
