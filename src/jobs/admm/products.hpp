#pragma once

#include "jobs/admm/local_steps.hpp"
#include "metamr/iterate/iterate.hpp"

// All that a shard's solver asks of its rows.

namespace metamr::admm {

struct Pass {
  View<const double> w;  ///< without any, each score is 1
  const double* offset = nullptr;
  double* scores = nullptr;  ///< if set, they are written and nothing is summed
  const double* gains = nullptr;
};

/// A team map into the sums of gain × score × row, and of gain × score.
struct Product {
  METAMR_HD void operator()(auto& team, const auto& row, const Pass& pass) const {
    const double gain = pass.scores == nullptr ? pass.gains[row.position] : 1;
    if (gain == 0) return;
    const auto x = cast<double>(row.x);
    const double score = pass.w.empty() ? 1 : team.sum(x * pass.w) + *pass.offset;
    if (pass.scores != nullptr) return team.once([&] { pass.scores[row.position] = score; });
    team.emit(Part<0>{}, gain * score * x);
    team.emit(Part<1>{}, gain * score);
  }
};

using RowSums = Several<VectorSum<double>, Sum<double>>;

/// The state of the search for a step. Its map multiplies the direction by the loss's curvature.
struct Search {
  Local local;
  const double* curvatures;
  Buffer<double>& memory;

  Pass view() const { return {local.direction.slice(local.features()), &local.scalars->offset, nullptr, curvatures}; }
  Local view() { return local; }
  Buffer<double>& storage() const { return memory; }
};

template <Space S>
class Products {
 public:
  virtual ~Products() = default;

  /// Queues a pass.
  virtual Accumulator<S, RowSums> sum(const Pass& pass) const = 0;

  /// The inner iterative job.
  virtual Report iterate(Search& search, const LoopOptions& options) const = 0;
};

template <Space S, class Records>
class ProductsOf final : public Products<S> {
 public:
  ProductsOf(const LevelIn<S>& leaf, const Records& rows) : leaf_(leaf), rows_(rows) {}

  Accumulator<S, RowSums> sum(const Pass& pass) const override {
    return job(pass.scores != nullptr ? 0 : rows_.x.columns()).accumulate(leaf_, rows_, pass);
  }

  Report iterate(Search& search, const LoopOptions& options) const override {
    return metamr::iterate(leaf_, job(rows_.x.columns()), rows_, search, ConjugateUpdate{}, options);
  }

 private:
  static MapReduceJob<Product, RowSums> job(Index width) {
    return {Product{}, RowSums{VectorSum<double>{width}, Sum<double>{}}};
  }

  LevelIn<S> leaf_;
  Records rows_;
};

}  // namespace metamr::admm
