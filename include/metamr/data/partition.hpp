#pragma once

#include <cstdint>
#include <vector>

#include "metamr/data/dataset.hpp"

// Which rank holds which rows. All calls are collective, and rows keep their global indices.

namespace metamr {

struct Partition {
  enum class Kind : std::uint8_t {
    block,        ///< each rank holds one run of rows, in rank order
    round_robin,  ///< row i is on rank i modulo the count of ranks; only for reduces that commute
  };

  Kind kind = Kind::block;  ///< the same on all ranks
  double speed = 1;         ///< this rank's. Blocks are as long as their ranks are fast, and a speed of 0 gets no rows
};

/// This rank's run of `rows` rows, by the partition's speeds. Equal speeds give `even_share`.
Extent own_block(const Level& level, Index rows, const Partition& partition = {});

/// This rank's speed for a Partition: the GB/s at which it copies within its memory while all ranks do.
/// As a timing, it differs from run to run, and so then does a job's rounding.
double measure_speed(const Level& level);

/// The same rows, split anew. They pass through host memory. Move the data set in, so that its memory can be reused.
template <class T, class Matrix>
Dataset<T, Matrix> repartition(const Level& level, Dataset<T, Matrix> data, const Partition& partition);

struct ScatterOptions {
  int root = 0;
  Partition partition{};
  Schema schema{};  ///< each rank keeps the one that it gives
};

/// A data set of the rows that the root has in host or device memory. The other ranks' `whole` is not read.
template <class T, class Matrix = MatrixView<const T>>
Dataset<T, Matrix> scatter(const Level& level, const Arrays<T, Matrix>& whole, const ScatterOptions& options = {});

/// Rows in host memory, in the order of their indices.
template <class T>
struct GatheredRows {
  Index rows = 0;
  std::vector<T> x{};  ///< row-major; or, of sparse rows, the stored values
  std::vector<T> y{};
  std::vector<T> weights{};            ///< empty if no rank has any
  std::vector<Index> offsets{};        ///< of sparse rows
  std::vector<ColumnIndex> indices{};  ///< of sparse rows
};

/// All rows on rank `root`, and none on the others.
template <class T, class Matrix>
GatheredRows<T> gather(const Level& level, const Dataset<T, Matrix>& data, int root = 0);

}  // namespace metamr
