#pragma once

#include <cstdint>
#include <functional>

namespace matrix_map {

enum class Score { dots, squared_distances };

/// A column enters the products as (x − origin) × scale, which is exact and within f16's range.
struct ColumnScale {
  float origin, scale;
};

/// One round's inputs and outputs, all in device memory.
struct Problem {
  const float* x;  ///< `rows` rows of d, `stride` floats apart.
  std::int64_t rows;
  int stride;
  int d, k;
  const ColumnScale* columns;  ///< From `scale_columns`, once for each data set.
  const int* labels;           ///< One for each row, or null.
  const float* model;          ///< k rows of d.
  const float* bias;           ///< k, added to dot products; or null.
  double* totals;              ///< k rows of d + 1: Σ r·x, then Σ r.

  /// Whether rows can be copied 16 bytes at a time.
  __device__ bool aligned() const { return (reinterpret_cast<std::uintptr_t>(x) % 16 | stride % 4U | d % 4U) == 0; }
};

/// Queues one round on the default stream. It owns its scratch memory.
using Round = std::function<void()>;

/// What a functor knows of its row. A tile's rows past the end repeat the last one, and are not `present`: their
/// weights are dropped, and a functor must write nothing for them.
struct Record {
  std::int64_t index;
  int label;
  bool present;
};

}  // namespace matrix_map
