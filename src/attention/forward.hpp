#pragma once

#include "attention/problem.hpp"

namespace heed::detail {

// The forms of the forward pass. Each is right for every problem, which lets tests send any case through all of them.
enum class Path { formula, tiles, decode };

// The fastest for this problem's shape.
Path path_for(const Problem& problem);

// Checks the outputs, and makes them the problem's.
void set_outputs(Problem& problem, const Outputs& outputs);

// The decoding kernel keeps no weights, so a problem that wants them gets the tiles in its place.
void run_forward(const Problem& problem, Path path);

}  // namespace heed::detail
