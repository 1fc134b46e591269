#include <numeric>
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

/// The table is empty but on rank 0. A row travels as its features, targets and weight.
template <class T>
WideTable gather_rows(const Level& level, const Rows<T>& rows, Index count, const DirectProblem& problem) {
  constexpr Index cell = sizeof(T);
  const Index n = level.rank() == 0 ? count : 0;
  const Index d = problem.features;
  WideTable table{{n, d + (problem.l2 > 0 ? n : 0)}, {n, problem.targets}, std::vector<double>(n)};

  std::vector<Index> in_order(rows.size());
  std::iota(in_order.begin(), in_order.end(), Index{0});
  const Buffer<Index> positions{level, in_order};
  Buffer<T> features{level, d, Allocation::uninitialised};
  std::vector<T> row(d + rows.y.columns() + 1);
  const auto pack = [&](Index i, std::string& bytes) {
    Backend& backend = level.backend();
    gather_features(level, rows, positions.view().slice({i, 1}), features.data());
    backend.copy(row.data(), features.data(), d * cell);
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

template <class T>
Solution solve_wide(const Level& level, const Rows<T>& rows, Index count, const DirectProblem& problem) {
  require_memory_for_rows(level, problem, count, sizeof(T));
  ColumnMoments moments = one_hot_moments(level, rows, problem.classes);
  WideTable table = gather_rows(level, rows, count, problem);
  if (level.rank() != 0) return {};
  const algebra::BlasThreads blas{count <= 64 ? 1 : level.threads()};
  Solution solution{moments, std::vector<double>(problem.targets * problem.features), {}, {}};
  algebra::finishes_in_time([&] { solution = solve_from_rows(problem, std::move(moments), std::move(table)); });
  return solution;
}

template Solution solve_wide(const Level&, const Rows<float>&, Index, const DirectProblem&);
template Solution solve_wide(const Level&, const Rows<double>&, Index, const DirectProblem&);

}  // namespace metamr::linear
