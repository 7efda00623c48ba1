// Rounds one head of a full page of floats to bytes.
#pragma once

#include "kernels/attention/page.hpp"

namespace heed::detail {

// Keys span each feature's range in the page, and values each token's own. Returns false, and leaves `to` unusable, if
// a number is not finite or if one token would cost the others their precision.
bool quantise(const PageLayout& layout, Page from, Page to, Index head);

}  // namespace heed::detail
