#pragma once

#include <memory>
#include <string>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/core/level.hpp"
#include "metamr/core/record.hpp"
#include "metamr/data/schema.hpp"

namespace metamr {

/// One rank's rows in the caller's memory. `y` and `weights` may be left empty.
template <class T, class Matrix = MatrixView<const T>>
struct Arrays {
  Matrix x{};
  MatrixView<const T> y{};
  View<const T> weights{};
};

template <class T>
using SparseArrays = Arrays<T, SparseMatrixView<T>>;

/// A table split over a level's ranks. Each rank holds its shard, which may be empty.
/// Copies share the memory, and no job writes to it. T is float or double.
template <class T, class Matrix = MatrixView<const T>>
class Dataset {
 public:
  using value_type = T;

  /// Collective. Wraps rows that the level's work can read, as they are; `owner` is kept alive with them.
  /// Shards follow each other in rank order, or take turns if their `index_step` is the count of ranks.
  /// Throws on all ranks if the ranks differ in their columns. A rank without rows need not know the columns.
  Dataset(const Level& level, const Rows<T, Matrix>& shard, std::shared_ptr<const void> owner, Schema schema = {});

  /// Over all ranks.
  Index rows() const { return total_rows_; }
  Index local_rows() const { return shard_.size(); }
  Index columns() const { return shard_.x.columns(); }
  Index targets() const { return shard_.y.columns(); }
  const Schema& schema() const { return *schema_; }

  /// How many targets a row stands for: with class numbers, as many as their one-hot form has.
  Index outputs() const { return schema_->class_numbers ? static_cast<Index>(schema_->classes.size()) : targets(); }

  /// The global indices of this rank's rows.
  Holding holding() const { return shard_.holding(); }

  /// Whether this rank's features are too large for the level's memory, and stream through it.
  bool streams() const { return shard_.streams(); }

  /// This rank's rows. Throws if they are not for the level's kind of memory.
  const Rows<T, Matrix>& records(const Level& level) const;

 private:
  Rows<T, Matrix> shard_;
  Index total_rows_ = 0;
  Space space_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const Schema> schema_;
};

template <class T>
using SparseDataset = Dataset<T, SparseMatrixView<T>>;

/// Collective. A data set on the caller's memory, which must outlive it and is never written. `owner` is kept alive
/// while it is needed. Host memory given to a GPU level is copied to the device, and what does not fit there streams.
/// If it is pinned, it must be one range and stay pinned. Throws on all ranks if the arrays do not fit each other.
template <class T>
Dataset<T> borrow(const Level& level, const Arrays<T>& shard, Schema schema = {},
                  std::shared_ptr<const void> owner = {});

/// The same for sparse rows, whose indices must ascend within each row.
template <class T>
SparseDataset<T> borrow_sparse(const Level& level, const SparseArrays<T>& shard, Schema schema = {},
                               std::shared_ptr<const void> owner = {});

/// Collective. A data set with its own copy of host or device memory.
template <class T>
Dataset<T> copy_of(const Level& level, const Arrays<T>& shard, Schema schema = {});

template <class T>
SparseDataset<T> copy_of_sparse(const Level& level, const SparseArrays<T>& shard, Schema schema = {});

extern template class Dataset<float>;
extern template class Dataset<double>;
extern template class Dataset<float, SparseMatrixView<float>>;
extern template class Dataset<double, SparseMatrixView<double>>;

}  // namespace metamr
