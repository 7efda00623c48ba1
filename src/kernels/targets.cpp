#include "kernels/targets.hpp"

#include <cstdlib>
#include <string_view>

#include "base/errors.hpp"
#include "heed/instruction_set.hpp"

namespace heed {
namespace detail {
namespace {

// The features are those that cmake/Flags.cmake switches on.
constexpr Features kAvx2Set = kAvx2 | kFma | kF16c;
constexpr Features kAvx512Set = kAvx2Set | kAvx512;

struct Cap {
  std::string_view name;
  Features named, allowed = named;
};

// The first three are in the order of Target.
constexpr Cap kCaps[] = {{"baseline", 0},
                         {"avx2", kAvx2Set},
                         {"avx512", kAvx512Set, ~Features{0}},
                         {"avx2_vnni", kAvx2Set | kAvxVnni},
                         {"avx512_no_vnni", kAvx512Set},
                         {"avx512_vnni", kAvx512Set | kAvx512Vnni}};

Cap cap_in_use() {
  const char* name = std::getenv("HEED_ISA");
  if (name == nullptr || *name == '\0') return {"", 0, ~Features{0}};
  for (const Cap& cap : kCaps) {
    if (cap.name == name) return cap;
  }
  refuse("HEED_ISA is \"", name, "\", but must be baseline, avx2, avx2_vnni, avx512_no_vnni, avx512_vnni or avx512");
}

#ifdef HEED_HAS_X86_KERNELS
constexpr Features kCompiled = ~Features{0};
#else
constexpr Features kCompiled = 0;
#endif

}  // namespace

Targets targets_for(Features features) {
  const auto has = [features](Features wanted) { return (features & wanted) == wanted; };
  if (has(kAvx512Set)) return {Target::avx512, has(kAvx512Vnni) ? Target::avx512_vnni : Target::avx512};
  if (has(kAvx2Set)) return {Target::avx2, has(kAvxVnni) ? Target::avx2_vnni : Target::avx2};
  return {Target::baseline, Target::baseline};
}

const Targets& targets_in_use() {
  static const Targets targets = targets_for(processor_features() & kCompiled & cap_in_use().allowed);
  return targets;
}

bool processor_reaches_cap() { return (cap_in_use().named & ~(processor_features() & kCompiled)) == 0; }

}  // namespace detail

std::string_view instruction_set() { return detail::kCaps[static_cast<int>(detail::targets_in_use().floats)].name; }

}  // namespace heed
