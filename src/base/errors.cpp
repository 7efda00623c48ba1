#include "base/errors.hpp"

namespace heed::detail {

void refuse_because(std::string_view cause) { throw std::invalid_argument(std::string(kErrorPrefix).append(cause)); }

}  // namespace heed::detail
