#include "core/sums/sparse_sum.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "metamr/core/vector_width.hpp"

namespace metamr::detail {
namespace {

/// An array is packed, summed and unpacked a segment at a time, which stays in cache.
constexpr Index segment_bytes = Index{1} << 20;

}  // namespace

template <class T>
SparseSum<T>::SparseSum(Index size, const ExchangeOptions& options)
    : size_(size), options_(options), held_(options.is_lossy() ? size : 0), totals_(options.increments ? size : 0) {}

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
  if (exact && options_.increments) {
    std::ranges::fill(held_, 0);
    std::ranges::fill(totals_, 0);
  }
  const double share = options_.filter / std::sqrt(static_cast<double>(++rounds_));
  const double largest = std::exchange(largest_owed_, 0);
  const double threshold = exact || !std::isfinite(largest) ? 0 : share * largest;
  const Wire wire = std::max(exact ? Wire::f64 : options_.wire, wire_of<T>);
  for (Index first = 0; first < blocks(); first += segment_blocks()) {
    const Extent segment{first, std::min(segment_blocks(), blocks() - first)};
    packed_.begin(wire, size_, segment, cells_of(segment).count, is_lossy ? held_.data() : nullptr);
    with_wire_type(wire, [&]<class W>(W /*zero*/) {
      if (is_lossy) {
        pack_owed<W>(segment, own, threshold);
      } else {
        for (Index block = first; block < segment.end(); ++block) packed_.append(block, own + block * block_cells);
      }
      ranks.sum_packed(packed_);
      unpack<W>(segment, sums);
    });
  }
}

template <class T>
template <class W>
void SparseSum<T>::pack_owed(Extent blocks, const T* own, double threshold) {
  double* const held = held_.data();
  std::array<W, block_cells> sent;
  for (Index block = blocks.first; block < blocks.end(); ++block) {
    const Extent cells = cells_of({block, 1});
    with_widest_vectors([&, values = own + cells.first, before = held + cells.first](auto /*bytes*/) {
      const Index count = cells.count;
      const double least = threshold;
      double largest = largest_owed_;
#pragma omp simd reduction(max : largest)
      for (Index i = 0; i < count; ++i) {
        const double owed = values[i] + before[i];
        largest = largest < std::fabs(owed) ? std::fabs(owed) : largest;
        sent[i] = static_cast<W>(std::fabs(owed) < least ? 0 : owed);
      }
      largest_owed_ = largest;
      if (options_.increments) return;
      METAMR_VECTOR_LOOP
      for (Index i = 0; i < count; ++i) before[i] += values[i];
    });
    packed_.append(block, sent.data());
  }
  packed_.for_each<W>([&](const PackedBlock<W>& block) {
    block.for_each([&](Index cell, double value) { held[cell] = std::isfinite(value) ? held[cell] - value : 0; });
  });
}

template <class T>
template <class W>
void SparseSum<T>::unpack(Extent blocks, T* sums) {
  const Extent cells = cells_of(blocks);
  with_widest_vectors([&](auto /*bytes*/) {
    if (options_.increments) {
      double* const totals = totals_.data();
      packed_.for_each<W>([&](const PackedBlock<W>& block) {
        block.for_each([&](Index cell, double value) { totals[cell] += value; });
      });
      return void(std::copy_n(totals + cells.first, cells.count, sums + cells.first));
    }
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
