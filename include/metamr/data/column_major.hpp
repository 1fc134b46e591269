#pragma once

#include "metamr/data/dataset.hpp"

namespace metamr {

/// A matrix that is stored column by column, as Fortran, Eigen and pandas hold one.
template <class T>
struct ColumnMajor {
  const T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = rows;  ///< from the start of one column to that of the next: the leading dimension
};

/// One rank's rows in the caller's memory. `y` and `weights` may be left empty.
template <class T>
struct ColumnMajorArrays {
  ColumnMajor<T> x{};
  ColumnMajor<T> y{};
  View<const T> weights{};
};

/// Collective. A data set with its own copy of host or device memory, as jobs read row by row. The arrays are
/// transposed into place by the host's threads; on a GPU level they pass through 128 MiB of host memory. T is float or
/// double.
template <class T>
Dataset<T> copy_of_columns(const Level& level, const ColumnMajorArrays<T>& shard, Schema schema = {});

}  // namespace metamr
