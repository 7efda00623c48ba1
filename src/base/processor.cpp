#include "base/processor.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace heed::detail {

#ifdef __x86_64__
namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// Zeros for a leaf that the processor does not have.
Leaf cpuid(unsigned number, unsigned subleaf = 0) {
  Leaf leaf;
  __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The groups of registers that the operating system saves.
unsigned saved_registers() {
  unsigned low = 0, high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

}  // namespace

// Read from CPUID itself: the compilers' own detection gives up on vendors that it does not know.
Features processor_features() {
  constexpr unsigned kYmmState = 0x6, kZmmState = 0xe6, kAvxVnniBit = 1U << 4;
  const Leaf basic = cpuid(1), extended = cpuid(7);
  if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX) || !has_all(saved_registers(), kYmmState)) return 0;
  Features features = 0;
  if (has_all(basic.ecx, bit_FMA)) features |= kFma;
  if (has_all(basic.ecx, bit_F16C)) features |= kF16c;
  if (has_all(extended.ebx, bit_AVX2)) features |= kAvx2;
  if (extended.eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnniBit)) features |= kAvxVnni;
  if (!has_all(saved_registers(), kZmmState)) return features;
  if (has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) features |= kAvx512;
  if (has_all(extended.ecx, bit_AVX512VNNI)) features |= kAvx512Vnni;
  return features;
}

// Measured on decoding: they cost Zen 4 a fifth of its speed, and help Skylake. This tunes, and enables nothing.
bool streams_best_unaided() {
  static const bool is_amd = cpuid(0).ebx == signature_AMD_ebx;
  return is_amd;
}

// Zen 5, which gains a third where query heads share keys, has the extended family 0xb.
bool is_slowed_by_prefetching() {
  static const bool is_before_zen5 = streams_best_unaided() && (cpuid(1).eax >> 20 & 0xff) < 0xb;
  return is_before_zen5;
}
#else
Features processor_features() { return 0; }
bool streams_best_unaided() { return false; }
bool is_slowed_by_prefetching() { return false; }
#endif

}  // namespace heed::detail
