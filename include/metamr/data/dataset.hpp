#pragma once

#include <memory>
#include <string>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/core/level.hpp"
#include "metamr/core/record.hpp"

namespace metamr {

/// What a table's columns are called. Each list is empty where the source had no names.
struct Schema {
  std::vector<std::string> features;
  std::vector<std::string> targets;
  std::vector<std::string> classes;  ///< for one-hot targets: the label that each target column stands for
  std::vector<Index> roles{};        ///< of each source column, named or not: a target's number, or see load.hpp
};

/// One rank's rows in the caller's memory. `y` and `weights` may be left empty.
template <class T>
struct Arrays {
  MatrixView<const T> x{};
  MatrixView<const T> y{};
  View<const T> weights{};
};

/// A dense table split over a level's ranks, in order. Each rank holds its shard, which may be empty.
/// Copies share the memory, and no job writes to it. T is float or double.
template <class T>
class Dataset {
 public:
  using value_type = T;

  /// Collective. Wraps memory that the level can reach; `owner` is kept alive with it.
  /// Throws on all ranks if the arrays do not fit each other or the ranks differ in their columns.
  /// A rank without rows need not know the columns.
  Dataset(const Level& level, const Arrays<T>& shard, std::shared_ptr<const void> owner, Schema schema = {});

  /// Over all ranks.
  Index rows() const { return total_rows_; }
  Index local_rows() const { return shard_.size(); }
  Index columns() const { return shard_.x.columns(); }
  Index targets() const { return shard_.y.columns(); }
  const Schema& schema() const { return *schema_; }

  /// This rank's rows. Throws if they are not in the level's kind of memory.
  const Rows<T>& records(const Level& level) const;

 private:
  Rows<T> shard_;
  Index total_rows_ = 0;
  Space space_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const Schema> schema_;
};

/// Collective. A data set on the caller's memory, which must outlive it and is never written.
/// Host memory given to a GPU level is copied to the device instead.
template <class T>
Dataset<T> borrow(const Level& level, const Arrays<T>& shard, Schema schema = {});

/// Collective. A data set with its own copy of host or device memory.
template <class T>
Dataset<T> copy_of(const Level& level, const Arrays<T>& shard, Schema schema = {});

extern template class Dataset<float>;
extern template class Dataset<double>;

}  // namespace metamr
