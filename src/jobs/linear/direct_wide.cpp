#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "jobs/algebra/pieces.hpp"
#include "jobs/linear/direct.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::linear {
namespace {

/// Blocks. Copies the features of row i to the host.
template <class T>
void fetch_features(const Level& level, const Rows<T>& rows, Index i, T* to) {
  Buffer<Index> position{level, 1, Allocation::scratch};
  position.assign(std::vector{i});
  Buffer<T> features{level, rows.x.columns(), Allocation::scratch};
  gather_features(level, rows, position.view(), features.data());
  level.backend().copy(to, features.data(), features.bytes());
  level.fence();
}

template <class T>
void fetch_features(const Level& level, const SparseRows<T>& rows, Index i, T* to) {
  std::vector<ColumnIndex> indices(rows.x.slice({i, 1}).stored());
  std::vector<T> values(indices.size());
  for_each_block(level, rows.slice({i, 1}), [&](const SparseRows<T>& row) {
    const auto& parts = row.x.parts();
    const Index first = parts.host_offsets[0] - parts.first_entry;
    level.backend().copy(indices.data(), parts.indices + first, std::ssize(indices) * Index{sizeof(ColumnIndex)});
    level.backend().copy(values.data(), parts.values + first, std::ssize(values) * Index{sizeof(T)});
  });
  level.fence();
  std::fill_n(to, rows.x.columns(), T{0});
  for (std::size_t entry = 0; entry < values.size(); ++entry) to[indices[entry]] = values[entry];
}

/// The table is empty but on rank 0. A row travels as its features, targets and weight.
template <class T, class Matrix>
WideTable gather_rows(const Level& level, const Rows<T, Matrix>& rows, const DirectProblem& problem) {
  constexpr Index cell = sizeof(T);
  const Index n = level.rank() == 0 ? problem.rows : 0;
  const Index d = problem.features;
  WideTable table{{n, d + (problem.l2 > 0 ? n : 0)}, {n, problem.targets}, std::vector<double>(n)};

  std::vector<T> row(d + rows.y.columns() + 1);
  const auto pack = [&](Index i, std::string& bytes) {
    Backend& backend = level.backend();
    fetch_features(level, rows, i, row.data());
    backend.copy(&row[d], rows.y[i].data(), rows.y.columns() * cell);
    row.back() = 1;
    if (rows.weights != nullptr) backend.copy(&row.back(), rows.weights + i, cell);
    backend.fence();
    bytes.append(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(T));
  };
  const auto unpack = [&](Index i, std::string_view bytes) {
    bytes.copy(reinterpret_cast<char*>(row.data()), row.size() * sizeof(T));
    for (Index j = 0; j < d; ++j) table.x(i, j) = row[j];
    if (problem.classes > 0) {
      table.y(i, static_cast<Index>(row[d])) = 1;
    } else {
      for (Index t = 0; t < problem.targets; ++t) table.y(i, t) = row[d + t];
    }
    table.weights[i] = row.back();
  };
  move_records(level, rows.holding(), {.count = n}, pack, unpack);
  return table;
}

}  // namespace

template <class T, class Matrix>
Solution solve_wide(const Level& level, const Rows<T, Matrix>& rows, const DirectProblem& problem) {
  require_memory_for_rows(level, problem, sizeof(T));
  ColumnMoments moments = one_hot_moments(level, rows, problem.classes);
  WideTable table = gather_rows(level, rows, problem);
  if (level.rank() != 0) return {};
  const algebra::BlasThreads blas{problem.rows <= 64 ? 1 : level.threads()};
  Solution solution{moments, std::vector<double>(problem.targets * problem.features), {}, {}};
  algebra::finishes_in_time([&] { solution = solve_from_rows(problem, std::move(moments), std::move(table)); });
  return solution;
}

template Solution solve_wide(const Level&, const Rows<float>&, const DirectProblem&);
template Solution solve_wide(const Level&, const Rows<double>&, const DirectProblem&);
template Solution solve_wide(const Level&, const SparseRows<float>&, const DirectProblem&);
template Solution solve_wide(const Level&, const SparseRows<double>&, const DirectProblem&);

}  // namespace metamr::linear
