// Compiles only as C++20, and must not compile when MARK is empty.

#include <concepts>

#include <metamr/core/config.hpp>

struct Square {
  MARK int operator()(int x) const { return x * x; }
};

// Called through a host-device template, as maps are, a host function draws only a warning by default.
template <std::invocable<int> Map>
METAMR_HD int call(Map map, int x) {
  return map(x);
}

__global__ void square(int* x) { *x = call(Square{}, *x); }
