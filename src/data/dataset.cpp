#include "metamr/data/dataset.hpp"

#include <algorithm>
#include <utility>

#include "core/shared_memory.hpp"
#include "data/shard_matrix.hpp"
#include "exchange/scan.hpp"

namespace metamr {
namespace {

/// Of the shards of some adjacent ranks. The shape is that of the first that has rows, or else of the first.
struct ShardShape {
  Index rows;
  Index columns;
  Index targets;
  Index numbered_classes;  ///< -1 without class numbers
  int rank;                ///< that has this shape
  bool takes_turns;
  bool classes_differ = false;
};

ShardShape join_shapes(const ShardShape& lower, const ShardShape& higher) {
  ShardShape both = lower.rows > 0 || higher.rows == 0 ? lower : higher;
  both.rows = lower.rows + higher.rows;
  both.takes_turns = lower.takes_turns || higher.takes_turns;
  both.classes_differ =
      lower.classes_differ || higher.classes_differ || lower.numbered_classes != higher.numbered_classes;
  return both;
}

template <class T>
void check_matrix(const MatrixView<const T>& matrix, const char* name) {
  if (matrix.rows() < 0 || matrix.columns() < 0 || matrix.stride() < matrix.columns()) {
    detail::fail("the ", name, " cannot be ", matrix.rows(), " rows of ", matrix.columns(), " with a stride of ",
                 matrix.stride());
  }
  if (matrix.data() == nullptr && matrix.rows() > 0 && matrix.columns() > 0) {
    detail::fail("the ", name, " have rows but a null pointer");
  }
}

template <class T, class Matrix>
void check_beside_features(const Arrays<T, Matrix>& shard) {
  check_matrix(shard.y, "targets");
  const Index rows = shard.x.rows();
  if (shard.y.columns() > 0 && shard.y.rows() != rows) {
    detail::fail("there are ", rows, " rows of features but ", shard.y.rows(), " of targets");
  }
  if (!shard.weights.empty() && shard.weights.size() != rows) {
    detail::fail("there are ", rows, " rows of features but ", shard.weights.size(), " weights");
  }
}

void check_shape(const ShardShape& mine, const ShardShape& all) {
  if (mine.rows == 0 || (mine.columns == all.columns && mine.targets == all.targets)) return;
  detail::fail("this rank's rows have ", mine.columns, " features and ", mine.targets, " targets, but rank ", all.rank,
               "'s have ", all.columns, " and ", all.targets);
}

/// Jobs size their models by the classes, so ranks without rows must know them too.
void check_class_numbers(const ShardShape& all) {
  if (all.classes_differ) detail::fail("the ranks' schemas differ in their class numbers; give all ranks the same");
  if (all.numbered_classes == 0) detail::fail("class numbers need the schema's classes");
  if (all.numbered_classes > 0 && all.targets > 1) {
    detail::fail("class numbers take one target column, not ", all.targets);
  }
}

/// Shards that take turns must hold each index once.
void check_turns(const Level& level, Index rows, Index index_step, Index total) {
  if (index_step == level.ranks() && rows == even_share(total, level.rank(), level.ranks()).count) return;
  detail::fail("rank ", level.rank(), "'s rows are no share of a round-robin partition");
}

/// A matrix without rows takes the other ranks' columns.
template <class T>
MatrixView<const T> with_shape(const MatrixView<const T>& matrix, Index rows, Index columns) {
  return {matrix.data(), rows, columns, columns > 0 ? matrix.stride() : 0};
}

template <class T>
SparseMatrixView<T> with_shape(const SparseMatrixView<T>& matrix, Index rows, Index columns) {
  return {matrix.parts(), rows, columns};
}

template <class T>
bool is_reached(const Level& level, MatrixView<const T> matrix) {
  if (matrix.rows() == 0 || matrix.columns() == 0 || level.backend().reaches(matrix.data())) return true;
  if (level.space() == Space::host) detail::fail("a CPU level cannot use data in GPU memory");
  return false;
}

/// A shard without features.
template <class T, class Matrix>
detail::Shard<T> targets_and_weights(const Level& level, const Arrays<T, Matrix>& arrays,
                                     const std::shared_ptr<const void>& owner, bool always_copy) {
  check_beside_features(arrays);
  const auto bring = [&](MatrixView<const T> matrix) {
    if (is_reached(level, matrix) && !always_copy) return detail::ShardMatrix<T>::in_place(matrix, owner);
    detail::ShardMatrix<T> copy{level, matrix.rows(), matrix.columns()};
    copy.write(0, matrix);
    return copy;
  };
  const View<const T> weights = arrays.weights;
  return {.y = bring(arrays.y), .weights = bring({weights.data(), weights.size(), weights.empty() ? 0 : 1})};
}

template <class T, class Matrix>
Rows<T, Matrix> rows_of(const Matrix& x, const detail::BlockStore* store, const detail::Shard<T>& rest, Index step) {
  const MatrixView<const T> weights = rest.weights.view();
  return {.x = x,
          .y = rest.y.view(),
          .weights = weights.columns() > 0 ? weights.data() : nullptr,
          .index_step = step,
          .store = store};
}

template <class T>
Dataset<T> bring(const Level& level, const Arrays<T>& arrays, Schema schema, std::shared_ptr<const void> owner,
                 bool always_copy) {
  return level.guard([&] {
    check_matrix(arrays.x, "features");
    is_reached(level, arrays.x);
    detail::Shard<T> shard = targets_and_weights(level, arrays, owner, always_copy);
    if (always_copy) {
      shard.x = detail::ShardMatrix<T>::features(level, arrays.x.rows(), arrays.x.columns());
      shard.x.write(0, arrays.x);
    } else {
      shard.x = detail::ShardMatrix<T>::outside(level, arrays.x, std::move(owner));
    }
    return detail::dataset_of(level, std::move(shard), std::move(schema));
  });
}

/// A reader's rows, which stay where they are.
template <class T>
struct SharableEntries {
  explicit SharableEntries(detail::SparseEntries<T>&& read) : rows(std::move(read)) {}

  detail::SparseEntries<T> rows;
  std::shared_ptr<void> values = detail::allow_sharing(rows.values.data(), std::ssize(rows.values) * sizeof(T));
  std::shared_ptr<void> indices =
      detail::allow_sharing(rows.indices.data(), std::ssize(rows.indices) * sizeof(ColumnIndex));
};

template <class T>
SparseDataset<T> sparse_dataset(const Level& level, detail::SparseFeatures<T>&& x, detail::Shard<T>&& rest,
                                Schema schema, Index index_step) {
  const auto rows = rows_of(x.view, x.store, rest, index_step);
  const auto owner =
      std::make_shared<std::pair<detail::SparseFeatures<T>, detail::Shard<T>>>(std::move(x), std::move(rest));
  return {level, rows, owner, std::move(schema)};
}

template <class T>
SparseDataset<T> bring(const Level& level, const SparseArrays<T>& arrays, Schema schema,
                       std::shared_ptr<const void> owner, bool always_copy) {
  return level.guard([&] {
    detail::Shard<T> rest = targets_and_weights(level, arrays, owner, always_copy);
    auto x = detail::sparse_features(level, arrays.x, std::move(owner), always_copy);
    return sparse_dataset(level, std::move(x), std::move(rest), std::move(schema), 1);
  });
}

}  // namespace

template <class T, class Matrix>
Dataset<T, Matrix>::Dataset(const Level& level, const Rows<T, Matrix>& shard, std::shared_ptr<const void> owner,
                            Schema schema)
    : shard_(shard), space_(level.space()), owner_(std::move(owner)) {
  level.together([&] {
    if (shard.first_position != 0 || shard.positions != nullptr)
      detail::fail("a data set cannot wrap part of another's rows");
    check_beside_features(Arrays<T, Matrix>{shard.x, shard.y});
    const Index rows = shard.size();
    const Index classes = schema.class_numbers ? std::ssize(schema.classes) : -1;
    const ShardShape mine{rows, shard.x.columns(), shard.y.columns(), classes, level.rank(), shard.index_step != 1};
    const auto [before, shape] = detail::scan_ranks(level, mine, join_shapes);
    check_shape(mine, shape);
    if (shape.targets > 0) check_class_numbers(shape);
    if (shape.targets == 0) schema.class_numbers = false;
    schema_ = std::make_shared<const Schema>(std::move(schema));
    shard_.x = with_shape(shard.x, rows, shape.columns);
    shard_.y = with_shape(shard.y, rows, shape.targets);
    shard_.shard_index = shape.takes_turns ? level.rank() : before.rows;
    total_rows_ = shape.rows;
    if (shape.takes_turns) check_turns(level, rows, shard.index_step, total_rows_);
  });
}

template <class T, class Matrix>
const Rows<T, Matrix>& Dataset<T, Matrix>::records(const Level& level) const {
  if (level.space() != space_) {
    detail::fail("the data set is in ", space_ == Space::host ? "host" : "GPU", " memory: load it on this level");
  }
  return shard_;
}

template <class T>
Dataset<T> detail::dataset_of(const Level& level, Shard<T>&& shard, Schema schema, Index index_step) {
  const Rows<T> rows = rows_of(shard.x.view(), shard.x.store(), shard, index_step);
  return {level, rows, std::make_shared<Shard<T>>(std::move(shard)), std::move(schema)};
}

template <class T>
SparseDataset<T> detail::dataset_of(const Level& level, SparseEntries<T>&& x, Shard<T>&& rest, Schema schema,
                                    Index index_step) {
  return level.guard([&] {
    const auto entries = std::make_shared<SharableEntries<T>>(std::move(x));
    const bool budgeted = detail::runtime_of(level).data_budget().limit.has_value();
    return sparse_dataset(level, sparse_features(level, entries->rows.view(), entries, budgeted), std::move(rest),
                          std::move(schema), index_step);
  });
}

template <class T>
Dataset<T> borrow(const Level& level, const Arrays<T>& shard, Schema schema, std::shared_ptr<const void> owner) {
  return bring(level, shard, std::move(schema), std::move(owner), false);
}

template <class T>
SparseDataset<T> borrow_sparse(const Level& level, const SparseArrays<T>& shard, Schema schema,
                               std::shared_ptr<const void> owner) {
  return bring(level, shard, std::move(schema), std::move(owner), false);
}

template <class T>
Dataset<T> copy_of(const Level& level, const Arrays<T>& shard, Schema schema) {
  return bring(level, shard, std::move(schema), {}, true);
}

template <class T>
SparseDataset<T> copy_of_sparse(const Level& level, const SparseArrays<T>& shard, Schema schema) {
  return bring(level, shard, std::move(schema), {}, true);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define METAMR_DATASETS(T)                                                                                            \
  template class Dataset<T>;                                                                                          \
  template class Dataset<T, SparseMatrixView<T>>;                                                                     \
  template Dataset<T> detail::dataset_of(const Level&, Shard<T>&&, Schema, Index);                                    \
  template SparseDataset<T> detail::dataset_of(const Level&, SparseEntries<T>&&, Shard<T>&&, Schema, Index);          \
  template Dataset<T> borrow(const Level&, const Arrays<T>&, Schema, std::shared_ptr<const void>);                    \
  template SparseDataset<T> borrow_sparse(const Level&, const SparseArrays<T>&, Schema, std::shared_ptr<const void>); \
  template Dataset<T> copy_of(const Level&, const Arrays<T>&, Schema);                                                \
  template SparseDataset<T> copy_of_sparse(const Level&, const SparseArrays<T>&, Schema)
// NOLINTEND(bugprone-macro-parentheses)

METAMR_DATASETS(float);
METAMR_DATASETS(double);

}  // namespace metamr
