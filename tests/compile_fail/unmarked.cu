// Must not compile: the functor lacks METAMR_HD.

#include <concepts>

#include <metamr/core/config.hpp>

struct Square {
  int operator()(int x) const { return x * x; }
};

// Called through a host-device template, as maps are, a host function draws only a warning by default.
template <std::invocable<int> Map>
METAMR_HD int call(Map map, int x) {
  return map(x);
}

__global__ void square(int* x) { *x = call(Square{}, *x); }
