#include "metamr/data/column_major.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "data/shard_matrix.hpp"
#include "metamr/core/threads.hpp"

namespace metamr {
namespace {

template <class T>
void check_columns(const Level& level, const ColumnMajor<T>& matrix, const char* name, Index rows) {
  if (matrix.rows < 0 || matrix.columns < 0 || matrix.stride < matrix.rows) {
    detail::fail("the ", name, " cannot be ", matrix.columns, " columns of ", matrix.rows, " with a stride of ",
                 matrix.stride);
  }
  if (matrix.columns == 0) return;
  if (matrix.rows != rows) detail::fail("there are ", rows, " rows of features but ", matrix.rows, " of ", name);
  if (rows == 0) return;
  if (matrix.data == nullptr) detail::fail("the ", name, " have rows but a null pointer");
  if (level.space() == Space::host && !level.backend().reaches(matrix.data)) {
    detail::fail("a CPU level cannot use data in GPU memory");
  }
}

/// Both are in host memory. It goes by tiles, so that each cache line is fetched once.
template <class T>
void transpose(MatrixView<const T> columns, MatrixView<T> rows, int threads) {
  constexpr Index tile = 32;
  const Index bands = divide_up(rows.rows(), tile);
  const auto tasks = static_cast<int>(std::min<Index>(threads, bands));
  on_threads(tasks, [&](int task) {
    const Extent mine = even_share(bands, task, tasks);
    for (Index top = mine.first * tile; top < mine.end() * tile; top += tile) {
      for (Index left = 0; left < rows.columns(); left += tile) {
        for (Index i = top; i < std::min(top + tile, rows.rows()); ++i) {
          for (Index j = left; j < std::min(left + tile, rows.columns()); ++j) rows[i][j] = columns[j][i];
        }
      }
    }
  });
}

template <class T>
detail::ShardMatrix<T> filled_from(const Level& level, const ColumnMajor<T>& from, detail::ShardMatrix<T> to) {
  const Index step = detail::chunk_rows(level, from.rows, from.columns * Index{sizeof(T)});
  std::vector<T> fetched;
  for (Index first = 0; first < from.rows && from.columns > 0; first += step) {
    const Index count = std::min(step, from.rows - first);
    MatrixView<const T> band{from.data + first, from.columns, count, from.stride};
    if (level.space() != Space::host) {
      fetched.resize(from.columns * count);
      level.backend().copy_rows(detail::as_bytes(MatrixView<T>{fetched.data(), from.columns, count}),
                                detail::as_bytes(band));
      level.fence();
      band = {fetched.data(), from.columns, count};
    }
    transpose(band, to.open({first, count}), level.threads());
    to.close();
  }
  return to;
}

}  // namespace

template <class T>
Dataset<T> copy_of_columns(const Level& level, const ColumnMajorArrays<T>& shard, Schema schema) {
  return level.guard([&] {
    const Index rows = shard.x.rows;
    const ColumnMajor<T> weights{shard.weights.data(), shard.weights.size(), shard.weights.empty() ? 0 : 1};
    check_columns(level, shard.x, "features", rows);
    check_columns(level, shard.y, "targets", rows);
    check_columns(level, weights, "weights", rows);
    detail::Shard<T> copy;
    copy.y = filled_from<T>(level, shard.y, {level, rows, shard.y.columns});
    copy.weights = filled_from<T>(level, weights, {level, rows, weights.columns});
    copy.x = filled_from(level, shard.x, detail::ShardMatrix<T>::features(level, rows, shard.x.columns));
    return detail::dataset_of(level, std::move(copy), std::move(schema));
  });
}

template Dataset<float> copy_of_columns(const Level&, const ColumnMajorArrays<float>&, Schema);
template Dataset<double> copy_of_columns(const Level&, const ColumnMajorArrays<double>&, Schema);

}  // namespace metamr
