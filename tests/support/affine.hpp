#pragma once

#include <cstdint>

#include "metamr/core/operations.hpp"
#include "metamr/core/random.hpp"

namespace test {

/// x → a·x + b, modulo a prime.
struct Affine {
  std::uint64_t a;
  std::uint64_t b;

  bool operator==(const Affine&) const = default;
};

/// The first map, then the second: an operation that shows any change of order.
struct Compose {
  using value_type = Affine;
  static constexpr metamr::Traits traits{};
  static constexpr std::uint64_t prime = 1000000007;

  METAMR_HD Affine identity() const { return {1, 0}; }
  METAMR_HD Affine operator()(Affine f, Affine g) const { return {g.a * f.a % prime, (g.a * f.b + g.b) % prime}; }
};

struct AffineOfIndex {
  METAMR_HD Affine operator()(metamr::Index i) const {
    return {metamr::random_bits(1, i) % (Compose::prime - 1) + 1, metamr::random_bits(2, i) % Compose::prime};
  }
};

inline Affine compose_serially(metamr::Index count, metamr::Index first = 0, metamr::Index step = 1) {
  Affine total = Compose{}.identity();
  for (metamr::Index i = first; i < count; i += step) total = Compose{}(total, AffineOfIndex{}(i));
  return total;
}

}  // namespace test
