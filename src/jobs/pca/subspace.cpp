#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/pca/refine.hpp"
#include "jobs/pca/solvers.hpp"
#include "jobs/time_limit.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr::pca {
namespace {

/// A row's scores are its weights, so the totals are basis × covariance, but for a factor.
struct Project {
  bool emits = true;
  double* out = nullptr;  ///< gets the scores, unless it is null
  Index first_position = 0;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    if (emits) team.emit(row.weight * scores);
    const Index k = scores.size();
    if (out != nullptr) team.assign(View<double>{out + (row.position - first_position) * k, k}, scores);
    team.emit(part<0>, row.weight * team.sum(square(scores)));
  }
};

/// Scores and totals are of x − mean.
auto projection_job(const Project& map, const MatrixBuffer<double>& basis, View<const double> mean) {
  return MapReduceJob{Scored{Dots{ScoreModel<double>{.matrix = basis.view(), .origin = mean}}, map},
                      Several{Sum<double>{}, WeightedRows<double>{basis.rows(), basis.columns()}}};
}

/// Totals that mixed several rounds' bases, or were rounded, would not be a product with any of them.
LoopOptions with_exact_rounds(LoopOptions loop) {
  loop.sync = Bsp{};
  if (loop.exchange.is_lossy()) loop.exchange = {};
  return loop;
}

}  // namespace

PcaFit iterate_subspace(const Level& level, const detail::RowsVariant& rows, Index width, const PcaOptions& options,
                        Checkpoint& checkpoint) {
  const Stopwatch clock;
  const ColumnMoments moments = std::visit([&](const auto& typed) { return column_moments(level, typed); }, rows);
  const Index d = std::ssize(moments.mean);
  const double squares = moments.weight * std::accumulate(moments.variance.begin(), moments.variance.end(), 0.0);
  PcaModel model{.columns = d,
                 .mean = moments.mean,
                 .total_variance = squares / degrees_of_freedom(moments.weight),
                 .weight = moments.weight};
  const bool is_sparse =
      std::holds_alternative<SparseRows<float>>(rows) || std::holds_alternative<SparseRows<double>>(rows);
  constexpr Index least_threaded_products = Index{1} << 24;
  const algebra::BlasThreads blas{width * width * d < least_threaded_products ? 1 : level.threads()};
  // Rank 0 alone refines, as ranks on unlike processors could turn the basis differently.
  Refiner refiner{model, moments.variance, is_sparse, width, options};
  std::vector<double> cells = level.rank() == 0 ? refiner.start(options.seed) : std::vector<double>{};
  broadcast(level, cells);
  MatrixBuffer<double> basis{level, width, d, cells};
  const Buffer<double> mean{level, model.mean};
  refiner.keep_in(checkpoint);

  const auto update = [&](const auto& total, MatrixBuffer<double>& state, const Round& round) {
    Progress progress;
    if (level.rank() == 0) {
      level.backend().copy(cells.data(), total.totals().matrix(part<1>).data(), state.storage().bytes());
      progress = refiner.advance(state.to_vector(), cells, round.number);
    }
    broadcast(level, progress);
    broadcast(level, cells);
    state.storage().assign(cells);
    return progress;
  };
  const Report report = detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) {
    return iterate(on, projection_job({}, basis, mean.view()), typed, basis, OnHost{update},
                   with_exact_rounds(detail::after_seconds(clock.seconds(), options).loop), checkpoint);
  });
  broadcast(level, model.components);
  broadcast(level, model.variances);
  return {.model = std::move(model), .solver = PcaSolver::subspace, .report = report};
}

double project(const Level& level, const detail::RowsVariant& rows, const MatrixBuffer<double>& components,
               View<const double> mean, double* out) {
  return detail::dispatch_rows(level, rows, [&](const auto& on, const auto& typed) -> double {
    const Project map{.emits = false, .out = out, .first_position = typed.first_position};
    return projection_job(map, components, mean).run(on, typed)[part<0>];
  });
}

}  // namespace metamr::pca
