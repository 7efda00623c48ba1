#pragma once

#include "json.hpp"

namespace attend {

// How many scores a call computes, counted in time that is linear in the input. The input's shapes are checked. The
// options need not be: what the library will refuse gives any number.
heed::Index visible_scores(const Input& input, const heed::Options& options);

}  // namespace attend
