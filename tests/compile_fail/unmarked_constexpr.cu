// Must not compile: std::max is a host function. nvcc reports a constexpr one apart from others, and then stops.

#include <algorithm>

#include "metamr/core/config.hpp"

METAMR_HD double at_least_zero(double x) { return std::max(x, 0.0); }
