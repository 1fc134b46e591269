#include "core/sums/sparse_sum.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "core/byte_joiner.hpp"
#include "metamr/core/vector_width.hpp"

namespace metamr::detail {
namespace {

/// An array is packed, summed and unpacked a segment at a time, which stays in cache.
constexpr Index segment_bytes = Index{1} << 20;

/// The magnitudes that a narrow wire takes, with room for sums of them.
constexpr double least_narrow = 1e-25;
constexpr double most_narrow = 1e30;

/// Running totals that have fallen to this share of their peak are mostly its rounding.
constexpr double least_share_of_peak = 1e-8;

constexpr Index line_cells = HeldBack::line_cells;

template <class T>
METAMR_HOST_INLINE bool has_bit_set(const T* line) {
  std::array<std::uint64_t, line_cells * sizeof(T) / sizeof(std::uint64_t)> words;
  std::memcpy(words.data(), line, sizeof words);
  return std::accumulate(words.begin(), words.end(), std::uint64_t{0}, std::bit_or{}) != 0;
}

}  // namespace

template <class T>
SparseSum<T>::SparseSum(Index size, const ExchangeOptions& options)
    : size_(size), options_(options), held_(options.is_lossy() ? size : 0, options.increments) {}

template <class T>
Index SparseSum<T>::segment_blocks() const {
  return segment_bytes / (block_cells * Index{sizeof(T)});
}

template <class T>
Extent SparseSum<T>::cells_of(Extent blocks) const {
  return {blocks.first * block_cells, std::min(blocks.count * block_cells, size_ - blocks.first * block_cells)};
}

template <class T>
void SparseSum<T>::sum(Exchange& ranks, const T* own, T* sums, bool exact) {
  const bool is_lossy = options_.is_lossy();
  exact = exact || std::isinf(largest_total_) || largest_total_ < least_share_of_peak * peak_total_;
  if (exact && options_.increments) forget_totals();
  largest_total_ = 0;
  const double share = options_.filter / std::sqrt(static_cast<double>(++rounds_));
  const double largest = std::exchange(largest_owed_, 0);
  const double threshold = exact || !std::isfinite(largest) ? 0 : share * largest;
  const Wire wire = choose_wire(ranks, largest, exact);
  for (Index first = 0; first < blocks(); first += segment_blocks()) {
    const Extent segment{first, std::min(segment_blocks(), blocks() - first)};
    packed_.begin(wire, size_, segment, cells_of(segment).count, is_lossy ? &held_ : nullptr);
    with_wire_type(wire, [&]<class W>(W /*zero*/) {
      if (is_lossy) {
        pack_owed<W>(segment, own, threshold);
      } else {
        for (Index block = first; block < segment.end(); ++block) packed_.append(block, own + block * block_cells);
      }
      ranks.sum_packed(packed_);
      options_.increments ? unpack_totals<W>(segment, sums, own == sums) : unpack<W>(segment, sums);
    });
  }
  peak_total_ = std::max(peak_total_, largest_total_);
}

// What a narrow wire could not take in the last round is still owed.
template <class T>
Wire SparseSum<T>::choose_wire(Exchange& ranks, double largest, bool exact) const {
  if (exact || options_.wire <= wire_of<T>) return wire_of<T>;
  const bool is_out_of_range = largest > most_narrow || (largest > 0 && largest < least_narrow);
  const Header all = ranks.all_reduce({.records = is_out_of_range ? 1 : 0}, nullptr, Space::host, ByteJoiner{0});
  return all.records > 0 ? wire_of<T> : options_.wire;
}

template <class T>
void SparseSum<T>::forget_totals() {
  peak_total_ = 0;
  for (Index line = 0; line < std::ssize(held_.live); ++line) {
    if (std::exchange(held_.live[line], 0) == 0) continue;
    std::fill_n(held_.owed.begin() + line * line_cells, line_cells, 0);
    std::fill_n(held_.totals.begin() + line * line_cells, line_cells, 0);
  }
}

template <class T>
template <class W>
void SparseSum<T>::pack_owed(Extent blocks, const T* own, double threshold) {
  double* const held = held_.owed.data();
  std::array<T, block_cells> padded;
  std::array<W, block_cells> sent;
  std::array<double, line_cells> largest{};
  for (Index block = blocks.first; block < blocks.end(); ++block) {
    const Extent cells = cells_of({block, 1});
    const T* values = own + cells.first;
    if (cells.count % line_cells != 0) {
      std::fill(std::copy_n(values, cells.count, padded.begin()), padded.end(), T{});
      values = padded.data();
    }
    std::uint8_t* const live = held_.live.data() + cells.first / line_cells;
    with_widest_vectors([&, before = held + cells.first, accrues = !options_.increments](auto /*bytes*/) {
      const Index lines = divide_up(cells.count, line_cells);
      for (Index line = 0; line < lines; ++line) live[line] |= has_bit_set(values + line * line_cells) ? 1 : 0;
      std::fill_n(sent.begin(), cells.count, W{});
      for (Index line = 0; line < lines; ++line) {
        if (live[line] == 0) continue;
        METAMR_VECTOR_LOOP
        for (Index k = 0; k < line_cells; ++k) {
          const Index i = line * line_cells + k;
          const double owed = values[i] + before[i];
          largest[k] = greater(largest[k], std::fabs(owed));
          const bool is_too_large =
              sizeof(W) < sizeof(T) && std::fabs(owed) > most_narrow && std::fabs(owed) < HUGE_VAL;
          sent[i] = static_cast<W>(std::fabs(owed) < threshold || is_too_large ? 0 : owed);
          before[i] = accrues ? owed : before[i];
        }
      }
    });
    packed_.append(block, sent.data());
  }
  largest_owed_ = std::max(largest_owed_, std::ranges::max(largest));
  packed_.for_each<W>([&](const PackedBlock<W>& block) {
    block.for_each([&](Index cell, double value) { held[cell] = std::isfinite(value) ? held[cell] - value : 0; });
  });
}

// A line that is not live has only zeros in this rank's own array.
template <class T>
template <class W>
void SparseSum<T>::unpack_totals(Extent blocks, T* sums, bool in_place) {
  const Extent cells = cells_of(blocks);
  double* const totals = held_.totals.data();
  packed_.for_each<W>([&](const PackedBlock<W>& block) {
    block.for_each([&](Index cell, double value) {
      totals[cell] += value;
      held_.mark(cell);
      if (!std::isfinite(totals[cell])) largest_total_ = HUGE_VAL;
    });
  });
  std::array<double, line_cells> largest{};
  if (!in_place) std::fill_n(sums + cells.first, cells.count, T{});
  for (Index first = cells.first; first < cells.end(); first += line_cells) {
    if (held_.live[first / line_cells] == 0) continue;
    for (Index k = 0; k < line_cells; ++k) largest[k] = greater(largest[k], std::fabs(totals[first + k]));
    const bool is_whole = first + line_cells <= cells.end();
    is_whole ? std::copy_n(totals + first, line_cells, sums + first)
             : std::copy(totals + first, totals + cells.end(), sums + first);
  }
  largest_total_ = std::max(largest_total_, std::ranges::max(largest));
}

template <class T>
template <class W>
void SparseSum<T>::unpack(Extent blocks, T* sums) {
  const Extent cells = cells_of(blocks);
  with_widest_vectors([&](auto /*bytes*/) {
    Index written = cells.first;
    packed_.for_each<W>([&](const PackedBlock<W>& block) {
      const Index end = cells_of({block.first / block_cells, 1}).end();
      std::fill(sums + std::exchange(written, end), sums + (block.is_dense() ? block.first : end), T{});
      block.for_each([&](Index cell, double value) { sums[cell] = static_cast<T>(value); });
    });
    std::fill(sums + written, sums + cells.end(), T{});
  });
}

template <class T>
void SparseSum<T>::sum(Exchange& ranks, SortedPairs<T>& pairs, bool as_array) {
  const Index step = as_array ? segment_blocks() : blocks();
  const Index* const indices = pairs.indices.data();
  const auto count_below = [&](Index cell, Index from) {
    return std::lower_bound(indices + from, indices + pairs.size(), cell) - indices;
  };
  summed_.resize(0);
  for (Index first = 0, done = 0; first < blocks(); first += step) {
    const Extent segment{first, std::min(step, blocks() - first)};
    const Index end = count_below(cells_of(segment).end(), done);
    packed_.begin(wire_of<T>, size_, segment, end - done, nullptr);
    while (done < end) {
      const Index block = indices[done] / block_cells;
      const Index from = std::exchange(done, count_below((block + 1) * block_cells, done));
      packed_.append<T>(block, {indices + from, done - from}, pairs.values.data() + from);
    }
    ranks.sum_packed(packed_);
    packed_.for_each<T>([&](const PackedBlock<T>& block) {
      block.for_each([&](Index cell, double value) { summed_.append(cell, static_cast<T>(value)); });
    });
  }
  std::swap(pairs, summed_);
}

template class SparseSum<float>;
template class SparseSum<double>;

}  // namespace metamr::detail
