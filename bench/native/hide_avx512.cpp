// ONNX Runtime has no switch for its instruction set: it asks the processor. Linux can make that instruction (CPUID)
// trap in one thread, so that a handler answers it as a processor without AVX-512 would.
#include "job.hpp"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace bench {
namespace {

bool trap_cpuid(bool trap) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, trap ? 0 : 1) == 0; }

void answer_cpuid(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (std::memcmp(reinterpret_cast<const void*>(registers[REG_RIP]), "\x0f\xa2", 2) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // a real fault, which now repeats
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  trap_cpuid(false);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  trap_cpuid(true);
  if (leaf == 7 && subleaf == 0) b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

}  // namespace

// Runs `start` with AVX-512 hidden. Returns 0, and does not run it, where the processor cannot trap.
BENCH_EXPORT int without_avx512(void (*start)()) {
  if (!__builtin_cpu_supports("avx512f")) {
    start();
    return 1;
  }
  struct sigaction answer {};
  struct sigaction previous {};
  answer.sa_sigaction = answer_cpuid;
  answer.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &answer, &previous);
  const bool hidden = trap_cpuid(true);
  if (hidden) start();
  trap_cpuid(false);
  sigaction(SIGSEGV, &previous, nullptr);
  return hidden ? 1 : 0;
}

}  // namespace bench
#endif
