#pragma once

#include <cstdint>
#include <vector>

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

struct SquaresPass {
  View<const double> centre;
  const double* gains;
  bool keeps_sign;
};

struct SquareFrom {
  bool keeps_sign;

  METAMR_INLINE double operator()(double value, double centre) const {
    return (value - centre) * (keeps_sign ? std::fabs(value - centre) : value - centre);
  }
};

/// A team map into the sums of gain × (row - centre)². For a sparse row's zeros, it notes what is stored.
struct Squares {
  enum Key : std::uint8_t { squares, gains, counts, keys };

  METAMR_HD void operator()(auto& team, const auto& row, const SquaresPass& pass) const {
    const double gain = pass.gains[row.position];
    if (gain == 0) return;
    if constexpr (SparseExpression<decltype(row.x)>) {
      const auto ones = each_stored([](double /*value*/) { return 1.0; }, row.x);
      team.emit(Part<0>{}, Index{squares}, gain * each_stored(SquareFrom{pass.keeps_sign}, row.x, pass.centre));
      team.emit(Part<0>{}, Index{gains}, gain * ones);
      team.emit(Part<0>{}, Index{counts}, ones);
      team.emit(Part<1>{}, Index{gains}, gain);
      team.emit(Part<1>{}, Index{counts}, 1.0);
    } else {
      team.emit(Part<0>{}, Index{squares}, gain * each(SquareFrom{pass.keeps_sign}, cast<double>(row.x), pass.centre));
    }
  }
};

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

  /// Blocks. For each column, the sum of gain × (x - centre)², which may keep the difference's sign.
  virtual std::vector<double> squares(std::span<const double> centre, const double* gains, bool keeps_sign) const = 0;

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

  std::vector<double> squares(std::span<const double> centre, const double* gains, bool keeps_sign) const override {
    constexpr bool is_sparse = detail::is_sparse_rows<Records>;
    const Index width = rows_.x.columns();
    const Buffer<double> on_leaf{leaf_, centre};
    const MapReduceJob sum_squares{Squares{}, Several{KeyedSum<double>{is_sparse ? Index{Squares::keys} : 1, width},
                                                      KeyedSum<double>{Squares::keys}}};
    const auto sums = sum_squares.run(leaf_, rows_, SquaresPass{on_leaf.view(), gains, keeps_sign});
    const MatrixView<const double> stored = sums[part<0>];
    const double* const all = sums[part<1>].data();
    std::vector<double> result(stored.data(), stored.data() + width);
    for (Index j = 0; j < width && is_sparse; ++j) {
      // Without any zeros, the difference of the gains would be rounding, and a far centre would magnify it.
      if (stored[Squares::counts][j] == all[Squares::counts]) continue;
      result[j] += (all[Squares::gains] - stored[Squares::gains][j]) * SquareFrom{keeps_sign}(0, centre[j]);
    }
    return result;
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
