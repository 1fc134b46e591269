#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cpu/matrix_pass.hpp"
#include "cpu/matrix_tuning.hpp"
#include "job/sparse_squares.hpp"

// Tables over only the columns that a matrix map's sparse rows use.

namespace metamr::detail {

/// Numbers the columns that some entries use, in order. Without tables, each column is its own slot.
struct ColumnSlots {
  Index count = 0;
  const ColumnIndex* slots = nullptr;
  const ColumnIndex* columns = nullptr;

  bool has_all() const { return slots == nullptr; }
  Index slot_of(ColumnIndex column) const { return has_all() ? column : slots[column]; }
  Index column_of(Index slot) const { return has_all() ? slot : columns[slot]; }
};

/// Puts the tables in `memory`, unless finding the columns would cost more than working on all of them.
inline ColumnSlots find_slots(const HostLevel& level, View<const ColumnIndex> entries, Shape model,
                              Buffer<ColumnIndex>& memory) {
  const Index d = model.width;
  if (entries.size() * matrix_tuning::cells_per_entry >= std::min(model.keys, matrix_tuning::cells_per_line) * d) {
    return {d};
  }
  Buffer<std::uint64_t> used{level, divide_up(d, 64), Allocation::scratch};
  std::uint64_t* const words = used.data();
  std::fill_n(words, used.size(), 0);
  for (const auto column : entries) words[column >> 6] |= std::uint64_t{1} << (column & 63);
  memory = Buffer<ColumnIndex>{level, d + std::min(d, entries.size()), Allocation::scratch};
  ColumnIndex* const slots = memory.data();
  ColumnIndex* const columns = slots + d;
  ColumnIndex count = 0;
  for (Index word = 0, end = used.size(); word < end; ++word) {
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      const auto column = static_cast<ColumnIndex>(64 * word + std::countr_zero(bits));
      columns[count] = column;
      slots[column] = count++;
    }
  }
  return {count, slots, columns};
}

/// Takes the place of the pass's table, where the squares are about an origin. Tasks may add to different slots at
/// once.
template <class S>
class CentredTable {
 public:
  CentredTable(const HostLevel& level, const MatrixProblem<S>& problem, ColumnSlots slots)
      : problem_(problem),
        slots_(slots),
        cells_(level, slots.count * problem.k, Allocation::scratch),
        weights_(level, problem.k, Allocation::scratch) {
    std::ranges::fill(cells_.view(), CentredCell{});
    std::ranges::fill(weights_.view(), CompensatedSum{});
  }

  /// The weights are for the centres from `first` on. Only one share of a row `counts` them.
  template <class T>
  void add(const SparseRow<T>& x, Index first, View<const S> weights, bool counts) {
    for (Index j = first; j < first + weights.size(); ++j) {
      const double weight = weights[j - first];
      if (counts) weights_.data()[j].add({weight});
      for (Index e = 0; e < x.stored(); ++e) {
        const double gap = double{x.values[e]} - origin_of(problem_, j, x.indices[e]);
        cells_.data()[slots_.slot_of(x.indices[e]) * problem_.k + j].add(CentredCell::of(weight, gap));
      }
    }
  }

  void put(Index j, Extent slots) const {
    for (Index slot = slots.first; slot < slots.end(); ++slot) {
      if (!cells_.data()[slot * problem_.k + j].put(problem_, j, slots_.column_of(slot), weights_.data()[j]))
        throw_on(Fault::square_overflows);
    }
  }

 private:
  const MatrixProblem<S>& problem_;
  ColumnSlots slots_;
  Buffer<CentredCell> cells_;
  Buffer<CompensatedSum> weights_;
};

}  // namespace metamr::detail
