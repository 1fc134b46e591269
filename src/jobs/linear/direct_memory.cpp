#include <algorithm>

#include "jobs/linear/direct.hpp"
#include "jobs/model_support.hpp"

namespace metamr::linear {
namespace {

/// Of a square matrix, in its own size: itself, both sets of vectors, and LAPACK's workspace.
constexpr double svd_matrices = 6;

/// The route's own doubles are freed before the fit copies its coefficients to measure their errors.
void require(const Level& level, const DirectProblem& problem, double doubles) {
  constexpr double blas_buffer = 0x1p22;  // at most, for each thread
  const auto coefficients = static_cast<double>(problem.features) * static_cast<double>(problem.targets);
  const double moments = (12.0 + 2 * level.threads()) * static_cast<double>(problem.features + problem.targets);
  const double buffers = std::min(blas_buffer * level.threads(), doubles);
  detail::require_bytes(level, sizeof(double) * (doubles + 2 * coefficients + moments + buffers),
                        "the direct solver's matrices", "use the gd solver, or fewer columns or targets");
}

/// The table that a pass reduces, with the threads' copies and their chunks of rows. A GPU's is staged for the ranks.
double pass_doubles(const Level& level, const DirectProblem& problem, double size) {
  if (level.space() == Space::device) return level.ranks() > 1 ? size * size : 0;
  const double threads = level.threads();
  const double expanded = problem.is_sparse ? std::max(0x1p19, size * chunk_rows) : 0;
  return size * size * (size <= small_matrix ? 1 + 2 * threads : 1) + (size * chunk_rows + expanded) * threads;
}

}  // namespace

void require_memory_for_gram(const Level& level, const DirectProblem& problem, Index group) {
  const auto d = static_cast<double>(problem.features);
  const auto t = static_cast<double>(group);
  const double factor = level.space() == Space::host ? d * d : 0;
  const double finish = level.rank() == 0 ? factor + t * (d + t) + 2 * t * d : 0;
  require(level, problem, pass_doubles(level, problem, d + t + 1) + finish);
}

void require_memory_for_qr(const Level& level, const DirectProblem& problem, Index group) {
  const auto d = static_cast<double>(problem.features);
  const auto t = static_cast<double>(group);
  const double table = (d + t + 1) * (d + t + 1);
  const double inbox = level.ranks() > 1 ? table : 0;
  const double finish = 3 * table + std::max(2 * table, (1 + svd_matrices) * d * d + 5 * d * t);
  const double join = 2 * table;  // or the rough factor, and its copy for the level
  require(level, problem, pass_doubles(level, problem, d + t + 1) + inbox + (level.rank() == 0 ? finish : join));
}

void require_memory_for_rows(const Level& level, const DirectProblem& problem, Index cell_bytes) {
  const auto n = static_cast<double>(problem.rows);
  const auto width = static_cast<double>(problem.features + problem.targets);
  const double row_bytes = width * static_cast<double>(cell_bytes);
  const double transit = (2 * row_bytes + 3 * std::min(n * row_bytes, 0x1p25 + row_bytes)) / sizeof(double);
  const double table = n * (width + (problem.l2 > 0 ? n : 0));
  require(level, problem, level.rank() == 0 ? table + std::max(transit, svd_matrices * n * n) : transit);
}

}  // namespace metamr::linear
