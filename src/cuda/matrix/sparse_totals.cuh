#pragma once

#include <array>

#include "job/sparse_squares.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/detail/cuda/each.cuh"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"
#include "metamr/detail/cuda/sparse_passes.hpp"

// The second product on sparse rows, in double. The stored entries are sorted by column and cut into runs. A run adds
// the columns that start in it to the table. What it has of the column before is its head, and a second step adds each
// column's heads in order.

namespace metamr::detail {

inline constexpr int entries_per_run = 128;

/// The first partial table, about 0.
struct TableAboutZero {
  struct alignas(16) Cell {
    double rows = 0;
    double squares = 0;

    __device__ void add(const Cell& other) { rows += other.rows, squares += other.squares; }
  };

  PartialTotals partial;
  bool has_squares;

  __device__ Cell term(Index /*j*/, Index /*column*/, double weight, double value) const {
    return {weight * value, weight * value * value};
  }

  __device__ void add(Index j, Index column, const Cell& sums) const {
    double* const cell = partial.table(0) + j * partial.columns.width + column;
    add_to_own_cell(cell, sums.rows);
    if (has_squares) add_to_own_cell(cell + partial.columns.squares, sums.squares);
  }
};

template <class S>
struct CentredTable {
  using Cell = CentredCell;

  MatrixProblem<S> problem;
  MatrixView<Cell> cells;

  __device__ Cell term(Index j, Index column, double weight, double value) const {
    return Cell::of(weight, value - origin_of(problem, j, column));
  }

  __device__ void add(Index j, Index column, const Cell& sums) const { cells[j][column].add(sums); }
};

/// For each entry.
struct FindRows {
  View<const Index> starts;
  int* rows;

  __device__ void operator()(Index entry) const {
    const Index wanted = starts[0] + entry;
    Index low = 0;
    for (Index high = starts.size(); high - low > 1;) {
      const Index middle = (low + high) / 2;
      (starts[middle] <= wanted ? low : high) = middle;
    }
    rows[entry] = static_cast<int>(low);
  }
};

/// For each run and centre.
template <class T, class S, class Table>
struct SumRuns {
  using Cell = typename Table::Cell;

  Table table;
  View<const LogEntry> sorted;
  const T* values;
  const int* rows;
  MatrixView<const S> weights;
  Cell* heads;
  bool adds_heads;

  __device__ void operator()(Index i) const {
    const Index j = i % weights.columns();
    const Index first = i / weights.columns() * entries_per_run;
    adds_heads ? add_heads(first, j) : sum_run(first, j);
  }

 private:
  __device__ Index column_of(Index entry) const { return key_of(sorted[entry]); }
  __device__ bool has_head(Index first) const { return first > 0 && column_of(first) == column_of(first - 1); }
  __device__ Cell& head(Index first, Index j) const {
    return heads[(first / entries_per_run - 1) * weights.columns() + j];
  }

  __device__ void sum_run(Index first, Index j) const {
    const Index end = lesser(first + entries_per_run, sorted.size());
    bool is_head = has_head(first);
    Cell sums;
    for (Index entry = first; entry < end; ++entry) {
      const Index slot = slot_of(sorted[entry]);
      const S weight = weights[rows[slot]][j];
      const T value = values[slot];
      sums.add(table.term(j, column_of(entry), weight, weight != 0 ? value : T{}));  // 0 would not cancel a NaN
      if (entry + 1 < end && column_of(entry + 1) == column_of(entry)) continue;
      if (is_head) {
        head(first, j) = sums;
      } else {
        table.add(j, column_of(entry), sums);
      }
      is_head = false;
      sums = {};
    }
  }

  /// The first of a column's heads takes them all.
  __device__ void add_heads(Index first, Index j) const {
    const Index column = column_of(first);
    if (!has_head(first) || (has_head(first - entries_per_run) && column_of(first - entries_per_run) == column)) return;
    Cell sums;
    for (; first < sorted.size() && column_of(first) == column; first += entries_per_run) sums.add(head(first, j));
    table.add(j, column, sums);
  }
};

template <class T, class S, class Table>
void sum_sparse_rows(const DeviceLevel& level, const SparseMatrixView<T>& x, MatrixView<const S> weights,
                     const Table& table) {
  using Cell = typename Table::Cell;
  const CudaScope cuda{level};
  const Index k = weights.columns();
  const std::array<Index, 2> entry_bytes{sizeof(int), divide_up(k * Index{sizeof(Cell)}, entries_per_run)};
  SparsePasses passes{level, {x.parts().host_offsets, x.rows()}, {entry_bytes.data(), 2}};
  for (Extent rows = passes.after({}); rows.count > 0; rows = passes.after(rows)) {
    const SparseMatrixView<T> part = x.slice(rows);
    const auto& csr = part.parts();
    const Index first = csr.host_offsets[0] - csr.first_entry;
    auto* const row_of = reinterpret_cast<int*>(passes.slots(0));
    launch_each(cuda, part.stored(), FindRows{{csr.offsets, rows.count}, row_of});
    const View<const LogEntry> sorted = passes.sort({csr.indices + first, part.stored()}, x.columns());
    for (const bool adds_heads : {false, true}) {
      launch_each(cuda, divide_up(sorted.size(), entries_per_run) * k,
                  SumRuns<T, S, Table>{table, sorted, csr.values + first, row_of, weights.slice(rows),
                                       reinterpret_cast<Cell*>(passes.slots(1)), adds_heads});
    }
  }
}

/// For each cell of `sums`, whose rows take those of the weights by turns.
template <class S>
struct AddWeights {
  MatrixView<const S> weights;
  MatrixView<CompensatedSum> sums;

  __device__ void operator()(Index cell) const {
    const Index j = cell % sums.columns();
    CompensatedSum sum = sums.data()[cell];
    for (Index i = cell / sums.columns(); i < weights.rows(); i += sums.rows()) sum.add({weights[i][j]});
    sums.data()[cell] = sum;
  }
};

/// For each centre, into the first row.
struct JoinWeights {
  MatrixView<CompensatedSum> sums;

  __device__ void operator()(Index j) const {
    CompensatedSum sum;
    for (Index i = 0; i < sums.rows(); ++i) sum.add(sums[i][j]);
    sums[0][j] = sum;
  }
};

/// For each cell.
template <class S>
struct PutCentred {
  CentredTable<S> table;
  const CompensatedSum* sums;
  int* fault;
  const int* skip;

  __device__ void operator()(Index cell) const {
    if (skip != nullptr && *skip != 0) return;
    const Index j = cell / table.problem.d;
    if (!table.cells.data()[cell].put(table.problem, j, cell % table.problem.d, sums[j]))
      *fault = static_cast<int>(Fault::square_overflows);
  }
};

/// A problem's rows and squares, where it `sums_centred_squares`. Its calls queue their work.
template <class S>
class CentredSquares {
 public:
  CentredSquares(const DeviceLevel& level, const MatrixProblem<S>& problem)
      : level_(level),
        cells_(level, problem.k, problem.d, Allocation::scratch),
        sums_(level, lesser<Index>(divide_up(1 << 16, problem.k), 1024), problem.k, Allocation::scratch),
        table_{problem, cells_.view()} {
    level.backend().zero(cells_.storage().data(), cells_.storage().bytes());
    level.backend().zero(sums_.storage().data(), sums_.storage().bytes());
  }

  template <class T>
  void add(const SparseMatrixView<T>& x, MatrixView<const S> weights) {
    sum_sparse_rows(level_, x, weights, table_);
    launch_each(CudaScope{level_}, sums_.storage().size(), AddWeights<S>{weights, sums_.view()});
  }

  void put(const int* skip) {
    const CudaScope cuda{level_};
    launch_each(cuda, sums_.columns(), JoinWeights{sums_.view()});
    launch_each(cuda, cells_.storage().size(),
                PutCentred<S>{table_, sums_.storage().data(), kernel_flags(level_).fault, skip});
  }

 private:
  const DeviceLevel& level_;
  MatrixBuffer<CentredCell> cells_;
  MatrixBuffer<CompensatedSum> sums_;
  CentredTable<S> table_;
};

}  // namespace metamr::detail
