#pragma once

#include <functional>
#include <tuple>

#include "jobs/admm/local_steps.hpp"
#include "jobs/rows_variant.hpp"
#include "metamr/iterate/iterate.hpp"

// All that a shard's solver asks of its rows.

namespace metamr::admm {

struct Pass {
  View<const double> w;  ///< without any, each score is 1
  const double* offset = nullptr;
  double* scores = nullptr;  ///< if set, they are written and nothing is summed
  const double* factors = nullptr;
};

/// A team map into the sums of factor × score × row, and of factor × score.
struct Product {
  METAMR_HD void operator()(auto& team, const auto& row, const Pass& pass) const {
    const double factor = pass.scores == nullptr ? pass.factors[row.position] : 1;
    if (factor == 0) return;
    const auto x = cast<double>(row.x);
    const double score = pass.w.empty() ? 1 : team.sum(x * pass.w) + *pass.offset;
    if (pass.scores != nullptr) return team.once([&] { pass.scores[row.position] = score; });
    team.emit(Part<0>{}, factor * score * x);
    team.emit(Part<1>{}, factor * score);
  }
};

using RowSums = Several<VectorSum<double>, Sum<double>>;

/// The state of the search for a step. Its map multiplies the direction by the loss's curvature.
struct Search {
  Local local;
  const double* curvatures;
  MatrixBuffer<double>& vectors;  ///< that `local` points into

  Pass view() const { return {local.direction.slice(local.features()), &local.scalars->offset, nullptr, curvatures}; }
  Local view() { return local; }
  auto parts() const { return std::tie(vectors); }
};

/// Its calls are local on a leaf. With ranks, `sum` is collective.
struct Products {
  Level leaf;
  detail::RowsVariant rows;

  /// Queues a pass. `use` may queue work on its sums, which are in the level's memory.
  void sum(const Pass& pass, const std::function<void(const Totals<RowSums>&)>& use = {}) const {
    detail::dispatch_rows(leaf, rows, [&](const auto& on, const auto& typed) {
      const auto sums = job(pass.scores != nullptr ? 0 : typed.x.columns()).accumulate(on, typed, pass);
      if (use) use(sums.totals());
    });
  }

  /// The inner iterative job. Blocks.
  Report iterate(Search& search, const LoopOptions& options) const {
    return detail::dispatch_rows(leaf, rows, [&](const auto& on, const auto& typed) {
      return metamr::iterate(on, job(typed.x.columns()), typed, search, ConjugateUpdate{}, options);
    });
  }

  static MapReduceJob<Product, RowSums> job(Index width) {
    return {Product{}, RowSums{VectorSum<double>{width}, Sum<double>{}}};
  }
};

}  // namespace metamr::admm
