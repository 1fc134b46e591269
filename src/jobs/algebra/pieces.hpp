#pragma once

#include <algorithm>
#include <functional>

#include "metamr/core/config.hpp"

// A large factorisation can take minutes, and LAPACK cannot be stopped. So large work goes in pieces, between which a
// Deadline can end it. Only shapes decide the pieces, so a time limit changes no bits.

namespace metamr::algebra {

/// The floating-point operations of a piece: about a tenth of a second on one core.
inline constexpr double piece_operations = 0x1p32;

/// An operation that waits for memory counts as so many.
inline constexpr double memory_bound = 4;

/// Runs `work`, which must make no collective call. Returns false if that was given up, as a Deadline had passed after
/// its first piece. What it was writing to is then spoilt.
bool finishes_in_time(const std::function<void()>& work);

/// Comes before so many operations. Within `finishes_in_time`, this is where work is given up.
/// `seconds` is for a piece that is too long to begin shortly before the Deadline.
void begin_piece(double operations, double seconds = 0);

/// Calls `work` on runs that cover `count` rows or columns, each of which costs so many operations.
template <class Work>
void in_pieces(Index count, double operations_each, const Work& work) {
  constexpr Index unit = 128;  // BLAS is slow on fewer
  const bool is_one_piece = static_cast<double>(count) * operations_each <= piece_operations;
  const Index most = is_one_piece ? count : (static_cast<Index>(piece_operations / operations_each) / unit + 1) * unit;
  for (Index first = 0; first < count; first += most) {
    const Extent run{first, std::min(most, count - first)};
    begin_piece(static_cast<double>(run.count) * operations_each);
    work(run);
  }
}

inline double operations(double factor, Index a, Index b, Index c = 1) {
  return factor * static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

}  // namespace metamr::algebra
