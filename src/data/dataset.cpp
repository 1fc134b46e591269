#include "metamr/data/dataset.hpp"

#include <algorithm>
#include <utility>

#include "metamr/core/collectives.hpp"

namespace metamr {
namespace {

struct ShardShape {
  Index rows;
  Index columns;
  Index targets;
};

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

template <class T>
void check_arrays(const Arrays<T>& shard) {
  check_matrix(shard.x, "features");
  check_matrix(shard.y, "targets");
  const Index rows = shard.x.rows();
  if (shard.y.columns() > 0 && shard.y.rows() != rows) {
    detail::fail("there are ", rows, " rows of features but ", shard.y.rows(), " of targets");
  }
  if (!shard.weights.empty() && shard.weights.size() != rows) {
    detail::fail("there are ", rows, " rows of features but ", shard.weights.size(), " weights");
  }
}

/// The shape of the first rank that has rows, which all other such ranks must share.
ShardShape agreed_shape(const std::vector<ShardShape>& shapes, int my_rank) {
  const auto has_rows = [](const ShardShape& shape) { return shape.rows > 0; };
  const auto first = std::find_if(shapes.begin(), shapes.end(), has_rows);
  if (first == shapes.end()) return shapes.front();
  const ShardShape& mine = shapes[static_cast<std::size_t>(my_rank)];
  if (has_rows(mine) && (mine.columns != first->columns || mine.targets != first->targets)) {
    detail::fail("this rank's rows have ", mine.columns, " features and ", mine.targets, " targets, but rank ",
                 first - shapes.begin(), "'s have ", first->columns, " and ", first->targets);
  }
  return *first;
}

template <class T>
class Copies {
 public:
  /// The matrix in the level's memory: a packed copy, or itself if the level reaches it and `always` is false.
  MatrixView<const T> bring(const Level& level, MatrixView<const T> matrix, bool always) {
    if (matrix.rows() == 0 || matrix.columns() == 0) return matrix;
    Backend& backend = level.backend();
    const bool reached = backend.reaches(matrix.data());
    if (!reached && level.space() == Space::host) detail::fail("a CPU level cannot use data in GPU memory");
    if (reached && !always) return matrix;
    T* const copy = buffers_.emplace_back(level, matrix.rows() * matrix.columns(), Allocation::uninitialised).data();
    const Index row_bytes = matrix.columns() * Index{sizeof(T)};
    backend.copy_rows({reinterpret_cast<std::byte*>(copy), matrix.rows(), row_bytes},
                      {reinterpret_cast<const std::byte*>(matrix.data()), matrix.rows(), row_bytes,
                       matrix.stride() * Index{sizeof(T)}});
    backend.fence();
    return {copy, matrix.rows(), matrix.columns()};
  }

 private:
  std::vector<Buffer<T>> buffers_;
};

template <class T>
Dataset<T> bring(const Level& level, const Arrays<T>& shard, Schema schema, bool always_copy) {
  return level.guard([&] {
    check_arrays(shard);
    const auto copies = std::make_shared<Copies<T>>();
    const auto weights = copies->bring(level, {shard.weights.data(), shard.weights.size(), 1}, always_copy);
    const Arrays<T> reachable{.x = copies->bring(level, shard.x, always_copy),
                              .y = copies->bring(level, shard.y, always_copy),
                              .weights = {weights.data(), weights.rows()}};
    return Dataset<T>{level, reachable, copies, std::move(schema)};
  });
}

}  // namespace

template <class T>
Dataset<T>::Dataset(const Level& level, const Arrays<T>& shard, std::shared_ptr<const void> owner, Schema schema)
    : space_(level.space()), owner_(std::move(owner)) {
  level.together([&] {
    check_arrays(shard);
    schema_ = std::make_shared<const Schema>(std::move(schema));
    const Index rows = shard.x.rows();
    const auto shapes = all_gather(level, ShardShape{rows, shard.x.columns(), shard.y.columns()});
    const ShardShape shape = agreed_shape(shapes, level.rank());
    shard_.x = {shard.x.data(), rows, shape.columns, shape.columns > 0 ? shard.x.stride() : 0};
    shard_.y = {shard.y.data(), rows, shape.targets, shape.targets > 0 ? shard.y.stride() : 0};
    shard_.weights = shard.weights.empty() ? nullptr : shard.weights.data();
    for (int rank = 0; rank < level.ranks(); ++rank) {
      if (rank == level.rank()) shard_.shard_index = total_rows_;
      total_rows_ += shapes[static_cast<std::size_t>(rank)].rows;
    }
  });
}

template <class T>
const Rows<T>& Dataset<T>::records(const Level& level) const {
  if (level.space() != space_) {
    detail::fail("the data set is in ", space_ == Space::host ? "host" : "GPU", " memory: load it on this level");
  }
  return shard_;
}

template <class T>
Dataset<T> borrow(const Level& level, const Arrays<T>& shard, Schema schema) {
  return bring(level, shard, std::move(schema), false);
}

template <class T>
Dataset<T> copy_of(const Level& level, const Arrays<T>& shard, Schema schema) {
  return bring(level, shard, std::move(schema), true);
}

template class Dataset<float>;
template class Dataset<double>;
template Dataset<float> borrow(const Level&, const Arrays<float>&, Schema);
template Dataset<double> borrow(const Level&, const Arrays<double>&, Schema);
template Dataset<float> copy_of(const Level&, const Arrays<float>&, Schema);
template Dataset<double> copy_of(const Level&, const Arrays<double>&, Schema);

}  // namespace metamr
