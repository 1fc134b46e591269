#pragma once

#include <numeric>
#include <variant>
#include <vector>

#include "jobs/admm/outbox.hpp"
#include "jobs/admm/shard_solver.hpp"
#include "metamr/iterate/checkpoint.hpp"

namespace metamr::admm {

/// Collective.
inline detail::LossSums over_ranks(const Level& level, const detail::LossSums& own) {
  const std::vector<detail::LossSums> all = all_gather(level, own);
  return std::accumulate(all.begin(), all.end(), detail::LossSums{});
}

/// The outer loop. Its map is a shard's whole solver, and its update the penalty's proximal step.
template <Space S>
class Consensus {
 public:
  Consensus(const LevelIn<S>& level, ShardSolver<S>& solver, const Scales& scales, const detail::AdmmTerms& terms,
            const AdmmOptions& options)
      : level_(level),
        solver_(solver),
        scales_(scales),
        terms_(terms),
        options_(options),
        unscale_(level, scales.unscale),
        outbox_(level.local(), solver.local(), unscale_.data(),
                options.loop.exchange.filter > 0 && level.ranks() > 1 ? terms.dead_zone : 0),
        state_(level, unscale_.size() + pacing_cells),
        limits_{scales.target_scale,
                options.absolute_tolerance * scales.target_scale + rounding * std::abs(scales.target_centre),
                noise_of(scales), options.adapts_rho, std::nullopt} {
    state_.assign({&scales.target_centre, 1}, unscale_.size() - 1);
    if (const Async* const async = std::get_if<Async>(&options.loop.sync); async != nullptr && level.ranks() > 1)
      limits_.max_delay = async->max_delay;
    store({.rho = options.rho, .relaxation = options.relaxation});
  }

  /// Collective.
  AdmmFit run(Holding rows, Checkpoint& checkpoint) {
    bool has_duals = false;
    checkpoint.keep_per_shard("shards", solver_.kept(), rows, has_duals);
    checkpoint.hook({.after_restore = [&] { resume(has_duals); }});
    if (!checkpoint.resumes()) outbox_.learn(nullptr);
    const auto solve = [&](const auto& tile, View<const double> z) {
      const Pacing now = pacing();
      tile.emit(Part<0>{}, solver_.solve(z.data(), now.rho, now.relaxation));
      outbox_.show(tile.totals().matrix(Part<1>{}).data());
    };
    const auto agree = [&](const Accumulator<S, Sums>& sums, Buffer<double>& /*state*/, const Round& round) {
      return update(sums.totals(), round);
    };
    const MapReduceJob job{Tiled{solve}, Sums{Sum<ShardSums>{}, VectorSum<double>{unscale_.size()}}};
    const Indices records{{0, rows.count}};
    Report report = iterate(level_, job, records, state_, OnHost{agree}, options_.loop.for_totals(), checkpoint);
    return finish(std::move(report), rows.count > 0);
  }

 private:
  using Sums = Several<Sum<ShardSums>, VectorSum<double>>;

  static constexpr Index pacing_cells = sizeof(Pacing) / sizeof(double);
  static constexpr double rounding = 1e-14;

  static double noise_of(const Scales& scales) {
    double farthest = 0;
    for (std::size_t j = 0; j < scales.centre.size(); ++j)
      farthest = std::max(farthest, std::abs(scales.centre[j]) * scales.unscale[j]);
    return 1e-15 * farthest;
  }

  template <class Value>
  Value fetch(const void* from) const {
    Value value;
    level_.backend().copy(&value, from, sizeof value);
    level_.fence();
    return value;
  }

  Pacing pacing() const { return fetch<Pacing>(state_.data() + unscale_.size()); }
  void store(const Pacing& pacing) { state_.assign({&pacing.rho, pacing_cells}, unscale_.size()); }

  void resume(bool has_duals) {
    Pacing now = pacing();
    if (!has_duals) now = {.rho = now.rho, .penalty = now.penalty};
    if (!has_duals || !limits_.max_delay) now.relaxation = options_.relaxation;
    if (!options_.adapts_rho) now.rho = options_.rho;
    store(now);
  }

  Progress update(const Totals<Sums>& totals, const Round& round) {
    Pacing now = pacing();
    const detail::ProxPass pass{
        {state_.data(), unscale_.size()}, totals.matrix(Part<1>{}).data(), unscale_.data(), now.rho};
    const detail::ProxSums consensus = terms_.prox(level_.local(), pass);
    const Progress progress = now.review(fetch<ShardSums>(totals.matrix(Part<0>{}).data()), consensus, round, limits_);
    outbox_.learn(pass.totals);
    store(now);
    return progress;
  }

  AdmmFit finish(Report report, bool has_rows) {
    const Pacing end = pacing();
    const detail::LossSums loss = over_ranks(level_, has_rows ? solver_.loss_at(state_.data()) : detail::LossSums{});
    std::vector<double> w = state_.to_vector();
    w.resize(unscale_.size());
    const long double offset = std::inner_product(w.begin(), w.end(), scales_.centre.begin(), 0.0L);
    w.pop_back();
    report.objective = loss.value + end.penalty;
    return {.model = {.coefficients = std::move(w), .intercept = 0 - static_cast<double>(offset)},
            .objective = report.objective,
            .accuracy = terms_.classifies ? loss.hits : 0,
            .primal_residual = end.primal_residual,
            .dual_residual = end.dual_residual,
            .rho = end.rho,
            .inner_rounds = level_.meet({.records = solver_.inner_rounds()}).records,
            .report = std::move(report)};
  }

  const LevelIn<S>& level_;
  ShardSolver<S>& solver_;
  const Scales& scales_;
  const detail::AdmmTerms& terms_;
  const AdmmOptions& options_;
  Buffer<double> unscale_;
  Outbox<S> outbox_;
  Buffer<double> state_;  ///< z, and then the Pacing
  Limits limits_;
};

}  // namespace metamr::admm
