#pragma once

#include <functional>

#include "metamr/iterate/iterate.hpp"
#include "support/sparse_table.hpp"

// For checking that each record counts once, whichever rank maps it.

namespace test {

using namespace metamr;

/// An update that sees the job's one value.
template <class Value>
struct Watch {
  std::function<Progress(Value, Buffer<double>&, const Round&)> see;

  Progress operator()(const auto& total, Buffer<double>& state, const Round& round) const {
    return see(total.result().value(), state, round);
  }
};

/// Gives a hash of all that the record holds, and may count its visits in the record's state.
struct Stamp {
  bool takes_notes = false;

  template <class Features>
  METAMR_HD std::uint64_t operator()(const Row<float, Features>& row, View<const double> /*state*/) const {
    if (takes_notes) {
      auto* const notes = row.template state<Index>();
      ++notes[0];
      notes[1] = row.index;
    }
    std::uint64_t hash = random_bits(row.index, row.position);
    const auto add = [&](float value) { hash = random_bits(hash, static_cast<std::int64_t>(value * 0x1p20F)); };
    if constexpr (SparseExpression<Features>) {
      for (Index k = 0; k < row.x.stored(); ++k) add(row.x.values[k] + static_cast<float>(row.x.indices[k]));
    } else {
      for (const float value : row.x) add(value);
    }
    for (const float value : row.targets) add(value);
    add(row.weight);
    return hash;
  }
};

inline SparseTable<float> weighted_table() {
  auto table = SparseTable<float>::random(600, 12, 3, 2);
  table.weights = random_values<float>(600, 5);
  return table;
}

}  // namespace test
