#pragma once

#include <cstdint>

#include "metamr/core/config.hpp"

namespace metamr {

/// 64 well-mixed bits that depend on the two arguments alone, so any rank or lane can draw number `counter`.
METAMR_HD constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const auto mix = [](std::uint64_t z) {  // the SplitMix64 finaliser
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111eb;
    return z ^ (z >> 31U);
  };
  return mix(mix(seed + golden_ratio) + (counter + 1) * golden_ratio);
}

/// Uniform on [0, 1).
METAMR_HD constexpr double random_uniform(std::uint64_t seed, std::uint64_t counter) {
  return static_cast<double>(random_bits(seed, counter) >> 11U) * 0x1p-53;
}

/// A seeded order of 0 to size-1 that takes no memory.
class Permutation {
 public:
  METAMR_HD Permutation(Index size, std::uint64_t seed) : size_(static_cast<std::uint64_t>(size)), seed_(seed) {
    while (half_bits_ < 32 && (std::uint64_t{1} << (2 * half_bits_)) < size_) ++half_bits_;
  }

  /// A Feistel network permutes the enclosing power of four; it is applied until the value is back in range.
  METAMR_HD Index operator[](Index position) const {
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    auto value = static_cast<std::uint64_t>(position);
    do {
      for (std::uint64_t stage = 0; stage < 4; ++stage) {
        const std::uint64_t low = value & mask;
        value = (low << half_bits_) | (((value >> half_bits_) ^ random_bits(seed_, 4 * low + stage)) & mask);
      }
    } while (value >= size_);
    return static_cast<Index>(value);
  }

 private:
  std::uint64_t size_;
  std::uint64_t seed_;
  unsigned half_bits_ = 1;
};

}  // namespace metamr
