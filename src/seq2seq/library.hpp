// seq2seq is built from the library's layers, and uses their names as its own.
#pragma once

#include "base/errors.hpp"
#include "base/float_modes.hpp"

namespace heed::seq2seq::detail {

using namespace heed::detail;

}  // namespace heed::seq2seq::detail
