#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/admm/newton_system.hpp"
#include "jobs/linear/direct.hpp"
#include "jobs/linear/direct_balance.hpp"
#include "jobs/linear/gram_blocks.hpp"
#include "jobs/rows_variant.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::admm {

/// Some columns of dense or sparse rows, each row times the root of its weight. The column past the last holds ones.
template <class Matrix>
struct WeightedCells {
  Matrix x;
  const Index* columns;
  const double* roots;  ///< null for ones

  METAMR_HD double operator()(Index row, Index place) const {
    const Index column = columns[place];
    const double value = column == x.columns() ? 1 : at(x[row], column);
    return roots != nullptr ? roots[row] * value : value;
  }

  template <class Row>
  static METAMR_HD double at(const Row& row, Index column) {
    if constexpr (SparseExpression<Row>) {
      Index low = 0;
      for (Index high = row.stored(); low < high;) {
        const Index middle = (low + high) / 2;
        if (row.indices[middle] < column) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      return low < row.stored() && row.indices[low] == column ? row.values[low] : 0;
    } else {
      return row[column];
    }
  }
};

/// For each cell of the part of a square table that some of its columns, and the same rows, make.
struct PickCells {
  MatrixView<const double> all;
  const Index* columns;
  MatrixView<double> some;

  METAMR_HD void operator()(Index cell) const {
    const Index i = cell / some.columns();
    const Index j = cell % some.columns();
    some[i][j] = all[columns[i]][columns[j]];
  }
};

/// Whether the host sums a Gram matrix of that size sooner from the stored entries than from dense rows.
template <class T>
bool suits_entry_products(const SparseMatrixView<T>& x, Index size) {
  return 4 * x.stored() < x.rows() * size;
}

/// On the host, in time that grows with the squares of the rows' lengths. Each thread has its own rows of the table.
/// `list(row, add)` calls `add(place, value)` for rising places, and returns the row's factor.
template <class List>
void add_entry_products(int threads, Index rows, MatrixView<double> table, const List& list) {
  on_threads(threads, [&](int task) {
    std::vector<Indexed<double>> entries(table.rows());
    for (Index i = 0; i < rows; ++i) {
      Index count = 0;
      const double row_factor = list(i, [&](Index place, double value) { entries[count++] = {value, place}; });
      for (Index k = 0; k < count; ++k) {
        if (threads > 1 && entries[k].index % threads != task) continue;
        double* const sums = table[entries[k].index].data();
        const double factor = row_factor * entries[k].value;
        for (Index l = 0; l <= k; ++l) sums[entries[l].index] += factor * entries[l].value;
      }
    }
  });
}

/// Sums over all ranks' rows on some columns, which are in rising order. Calls are collective, and block.
class RowMatrix {
 public:
  RowMatrix(const Level& level, const detail::RowsVariant& rows, const std::vector<Index>& columns)
      : level_(level), rows_(rows), columns_(columns), on_level_(level, columns) {}

  /// As a WeightedGramPass. `roots` are those of the rows' weights, in the level's memory.
  void gram(const double* roots, const double* divisor, UseTable use) const { reduce(Sums::gram, roots, divisor, use); }

  /// The geometric mean of each column's sizes, without its zeros: a sentinel hardly moves it. Only for rank 0.
  std::vector<double> usual_sizes() const {
    algebra::Matrix sums{0, 0};
    reduce(Sums::log_sizes, nullptr, nullptr,
           [&](MatrixView<const double> table) { sums = linear::gram_on_host(level_, table, table.rows()); });
    std::vector<double> sizes(level_.rank() == 0 ? columns_.size() : 0);
    for (Index j = 0; j < std::ssize(sizes); ++j) sizes[j] = sums(j, 1) > 0 ? std::exp(sums(j, 0) / sums(j, 1)) : 0;
    return sizes;
  }

 private:
  enum class Sums : std::uint8_t { gram, log_sizes };

  /// A tile map into a table with one more row and column than the matrix, unless that is `as_stored`.
  struct AddTile {
    const RowMatrix& owner;
    Sums sums;
    const double* roots;
    const double* divisor;
    bool as_stored;  ///< all features of dense rows, and then the ones

    template <Space S, class T, class Matrix, class Reduce>
    void operator()(const Tile<S, Rows<T, Matrix>, Reduce>& tile) const {
      const Rows<T, Matrix>& rows = tile.records();
      const MatrixView<double> table = tile.totals().matrix();
      const Index size = owner.on_level_.size();
      const WeightedCells<Matrix> cells{rows.x, owner.on_level_.data(),
                                        roots != nullptr ? roots + rows.first_position : nullptr};
      if (sums == Sums::log_sizes) {
        return linear::for_each_dense_block(tile.level(), rows.size(), size, cells, [&](MatrixView<double> block) {
          for_each(tile.level(), size, linear::AddLogSizes<double>{block, table});
        });
      }
      if constexpr (!std::is_same_v<Matrix, SparseMatrixView<T>>) {
        if (as_stored) return linear::add_unshifted_gram(tile.level(), rows.x, cells.roots, table.data());
      } else if constexpr (S == Space::host) {
        if (divisor == nullptr && suits_entry_products(rows.x, size))
          return owner.add_stored_products(tile.level().threads(), rows.x, cells.roots, table);
      }
      linear::add_gram_over(tile.level(), rows.size(), size, cells, divisor, table.data());
    }
  };

  void reduce(Sums sums, const double* roots, const double* divisor, UseTable use) const {
    const Index size = on_level_.size();
    const bool per_thread = size < linear::small_matrix;
    detail::dispatch_rows(level_, rows_, [&]<class AnyRows>(const auto& on, const AnyRows& typed) {
      const Index d = typed.x.columns();
      // A few columns too many cost less than a copy of the others.
      const bool as_stored =
          sums == Sums::gram && divisor == nullptr && !detail::is_sparse_rows<AnyRows> && d > 0 && 4 * size > 3 * d;
      const Index side = (as_stored ? d : size) + 1;
      const algebra::BlasThreads blas{per_thread ? 1 : level_.threads()};
      const MapReduceJob job{Tiled{AddTile{*this, sums, roots, divisor, as_stored}, {.per_thread = per_thread}},
                             KeyedSum<double>{side, side}};
      const auto table = job.accumulate(on, typed);
      if (!as_stored || columns_.back() == size - 1) return use(table.totals().matrix());
      MatrixBuffer<double> some{level_, size, size, Allocation::scratch};
      for_each(on, size * size, PickCells{table.totals().matrix(), on_level_.data(), some.view()});
      use(some.view());
    });
  }

  template <class T>
  void add_stored_products(int threads, const SparseMatrixView<T>& x, const double* roots,
                           MatrixView<double> table) const {
    std::vector<ColumnIndex> places(x.columns() + 1, -1);
    for (std::size_t place = 0; place < columns_.size(); ++place)
      places[columns_[place]] = static_cast<ColumnIndex>(place);
    add_entry_products(threads, x.rows(), table, [&](Index i, const auto& add) {
      const SparseRow<T> row = x[i];
      for (Index k = 0; k < row.stored(); ++k) {
        if (places[row.indices[k]] >= 0) add(places[row.indices[k]], row.values[k]);
      }
      if (places.back() >= 0) add(places.back(), 1);
      return roots[i] * roots[i];
    });
  }

  const Level& level_;
  const detail::RowsVariant& rows_;
  const std::vector<Index>& columns_;
  Buffer<Index> on_level_;
};

}  // namespace metamr::admm
