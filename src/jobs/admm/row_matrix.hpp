#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/linear/direct.hpp"
#include "jobs/linear/direct_balance.hpp"
#include "jobs/linear/gram_blocks.hpp"
#include "jobs/rows_variant.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::admm {

/// Some columns of dense or sparse rows, each row times the root of its factor. The column past the last holds ones.
template <class Matrix>
struct WeightedCells {
  Matrix x;
  const Index* columns;
  const double* factors;  ///< null for ones

  METAMR_HD double operator()(Index row, Index place) const {
    const Index column = columns[place];
    const double value = column == x.columns() ? 1 : at(x[row], column);
    return factors != nullptr ? std::sqrt(factors[row]) * value : value;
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

  /// As a linear::GramPass, for which the root may be null. There is a factor for each row, in the level's memory.
  algebra::Matrix gram(const double* factors, const double* root) const { return reduce(Sums::gram, factors, root); }

  /// The geometric mean of each column's sizes, without its zeros: a sentinel hardly moves it. Only for rank 0.
  std::vector<double> usual_sizes() const {
    const algebra::Matrix sums = reduce(Sums::log_sizes, nullptr, nullptr);
    std::vector<double> sizes(level_.rank() == 0 ? columns_.size() : 0);
    for (Index j = 0; j < std::ssize(sizes); ++j) sizes[j] = sums(j, 1) > 0 ? std::exp(sums(j, 0) / sums(j, 1)) : 0;
    return sizes;
  }

 private:
  enum class Sums : std::uint8_t { gram, log_sizes };

  /// A tile map into a table with one more row and column than the matrix.
  struct AddTile {
    const RowMatrix& owner;
    Sums sums;
    const double* factors;
    const double* root;

    template <Space S, class T, class Matrix, class Reduce>
    void operator()(const Tile<S, Rows<T, Matrix>, Reduce>& tile) const {
      const Rows<T, Matrix>& rows = tile.records();
      const MatrixView<double> table = tile.totals().matrix();
      const Index size = owner.on_level_.size();
      const WeightedCells<Matrix> cells{rows.x, owner.on_level_.data(),
                                        factors != nullptr ? factors + rows.first_position : nullptr};
      if (sums == Sums::log_sizes) {
        return linear::for_each_dense_block(tile.level(), rows.size(), size, cells, [&](MatrixView<double> block) {
          for_each(tile.level(), size, linear::AddLogSizes<double>{block, table});
        });
      }
      if constexpr (S == Space::host && std::is_same_v<Matrix, SparseMatrixView<T>>) {
        if (root == nullptr && suits_entry_products(rows.x, size))
          return owner.add_stored_products(tile.level().threads(), rows.x, cells.factors, table);
      }
      linear::add_gram_over(tile.level(), rows.size(), size, cells, root, table.data());
    }
  };

  algebra::Matrix reduce(Sums sums, const double* factors, const double* root) const {
    const Index size = on_level_.size();
    const bool per_thread = size < linear::small_matrix;
    const algebra::BlasThreads blas{per_thread ? 1 : level_.threads()};
    const MapReduceJob job{Tiled{AddTile{*this, sums, factors, root}, {.per_thread = per_thread}},
                           KeyedSum<double>{size + 1, size + 1}};
    return detail::dispatch_rows(level_, rows_, [&](const auto& on, const auto& typed) {
      const auto table = job.accumulate(on, typed);
      return linear::gram_on_host(level_, table.totals().matrix(), sums == Sums::gram ? size : size + 1);
    });
  }

  template <class T>
  void add_stored_products(int threads, const SparseMatrixView<T>& x, const double* factors,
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
      return factors[i];
    });
  }

  const Level& level_;
  const detail::RowsVariant& rows_;
  const std::vector<Index>& columns_;
  Buffer<Index> on_level_;
};

}  // namespace metamr::admm
