#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "metamr/core/job.hpp"
#include "metamr/core/random.hpp"

namespace metamr {

/// Tells one data set from another. It does not depend on ranks, partition, threads, device, or the form of classes.
struct Fingerprint {
  Index records = 0;
  Index columns = 0;      ///< a rank without records may say 0
  Index value_bytes = 0;  ///< of one feature
  std::uint64_t hash = 0;
};

namespace detail {

/// Into a Sum, which wraps. A value of 0 adds nothing, so a sparse row hashes like its dense form, and a class number
/// like its one-hot form.
struct HashRecord {
  /// `classes` is 0 unless the target is a class number.
  template <class Record>
  METAMR_HD std::uint64_t operator()(const Record& record, [[maybe_unused]] Index classes) const {
    if constexpr (std::is_integral_v<Record>) {
      return random_bits(0, static_cast<std::uint64_t>(record));
    } else if constexpr (std::is_floating_point_v<Record>) {
      return of_value(0, 0, record);
    } else {
      return of_row(record, classes);
    }
  }

 private:
  template <class AnyRow>
  static METAMR_INLINE std::uint64_t of_row(const AnyRow& row, Index classes) {
    static_assert(
        requires { row.targets; },
        "A fingerprint takes rows or numbers. For other records, give the Checkpoint a Fingerprint of your own.");
    const auto key = static_cast<std::uint64_t>(row.index);
    std::uint64_t sum = of_value(key, -1, row.weight);
    for (Index t = 0; t < row.targets.size(); ++t) {
      const double target = row.targets[t];
      const bool is_class = target >= 0 && target < static_cast<double>(classes);
      sum += is_class ? of_value(key, -2 - static_cast<Index>(target), 1) : of_value(key, -2 - t, target);
    }
    if constexpr (requires { row.x.stored(); }) {
      for (Index i = 0; i < row.x.stored(); ++i) sum += of_value(key, row.x.indices[i], row.x.values[i]);
    } else {
      for (Index j = 0; j < row.x.size(); ++j) sum += of_value(key, j, row.x[j]);
    }
    return sum;
  }

  static METAMR_INLINE std::uint64_t of_value(std::uint64_t key, Index column, double value) {
    constexpr std::uint64_t column_stride = 0xd1342543de82ef95;
    std::uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return value == 0 ? 0 : random_bits(key, bits + static_cast<std::uint64_t>(column) * column_stride);
  }
};

}  // namespace detail

/// Collective. One pass over rows, or over records that are numbers. Those have no index, so their order is not seen.
template <Space S, RecordSource Data>
Fingerprint fingerprint(const LevelIn<S>& level, const Data& data) {
  return level.guard([&] {
    const auto& records = data.records(level);
    Index classes = 0;
    if constexpr (requires { data.schema().class_numbers; }) {
      if (data.schema().class_numbers) classes = data.outputs();
    }
    const auto sum = MapReduceJob{detail::HashRecord{}, Sum<std::uint64_t>{}}.run(level, data, classes);
    Fingerprint found{.records = sum.records(), .hash = sum.value()};
    if constexpr (requires { records.x.columns(); }) {
      found.columns = records.x.columns();
      found.value_bytes = sizeof(*records.weights);
    }
    return found;
  });
}

}  // namespace metamr
