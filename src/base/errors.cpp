#include "base/errors.hpp"

namespace heed::detail {

void refuse_because(const std::string& cause) { throw std::invalid_argument(std::string(kErrorPrefix) + cause); }

}  // namespace heed::detail
