#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "kernels/targets.hpp"

int main(int argc, char** argv) {
  // The tests would pass on narrower kernels, and say nothing about those that were asked for.
  if (!heed::detail::processor_reaches_cap()) {
    std::puts("Skipped: this processor lacks the instructions that HEED_ISA names.");
    return HEED_SKIPPED;
  }
  return doctest::Context(argc, argv).run();
}
