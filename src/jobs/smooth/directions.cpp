#include "jobs/smooth/directions.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/algebra/dense.hpp"
#include "jobs/model_support.hpp"
#include "jobs/smooth/survey.hpp"
#include "jobs/upload.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"

namespace metamr::smooth {
namespace {

constexpr Index most_directions = 16;
constexpr Index fewest_sampled = 256;
constexpr std::uint64_t directions_seed = 0xd12ec7;

/// This rank's part of a random row from each of `count` even runs of all rows. It has no targets.
template <class T>
class RowSample {
 public:
  RowSample(const Level& level, const Rows<T>& rows, Index all_rows, Index count) {
    const Holding own = rows.holding();
    std::vector<Index> positions;
    for (Index i = 0; i < count; ++i) {
      const Extent run = even_share(all_rows, i, count);
      const std::uint64_t draw = random_bits(directions_seed, i) % static_cast<std::uint64_t>(run.count);
      const Index position = own.position_of(run.first + static_cast<Index>(draw));
      if (position >= 0) positions.push_back(position);
    }
    const Index size = std::ssize(positions);
    const Buffer<Index> on_level = upload(level, positions);
    x_ = {level, size * rows.x.columns(), Allocation::scratch};
    weights_ = {level, rows.weights != nullptr ? size : 0, Allocation::scratch};
    if (x_.size() > 0) gather_features(level, rows, on_level.view(), x_.data());
    if (weights_.size() > 0)
      gather_features(level, Rows<T>{.x = {rows.weights, rows.size(), 1}, .y = {}}, on_level.view(), weights_.data());
    rows_ = {.x = {x_.data(), size, rows.x.columns()}, .y = {nullptr, size, 0}, .weights = weights_.data()};
  }

  const Rows<T>& rows() const { return rows_; }

  /// Collective. How many rows of equal weight it is worth.
  double worth(const Level& level) const {
    struct Sums {
      double weights = 0;
      double squares = 0;
    };
    Sums own;
    for (const double weight : rows_.weights != nullptr ? weights_.to_vector() : std::vector<T>(rows_.size(), 1))
      own = {own.weights + weight, own.squares + weight * weight};
    Sums all;
    for (const Sums& other : all_gather(level, own)) all = {all.weights + other.weights, all.squares + other.squares};
    return all.weights * all.weights / all.squares;
  }

 private:
  Buffer<T> x_;
  Buffer<T> weights_;
  Rows<T> rows_;
};

/// The Hessian of the coefficients, scaled to a diagonal of ones. The sample gives only its other cells, so a column
/// with rare values counts as correlated with none.
class Correlations {
 public:
  Correlations(const Level& level, const detail::RowsVariant& sample, const EvenLoss& loss)
      : level_(level), sample_(sample), loss_(loss), scales_(loss.diagonal.size()), rest_(scales_.size()) {
    for (std::size_t j = 0; j < scales_.size(); ++j) scales_[j] = std::sqrt(loss.curvature * loss.diagonal[j]);
  }

  /// Collective. Multiplies each run of a row's length in `vectors`. The first call also measures the sample's columns.
  void multiply(std::vector<double>& vectors) {
    const std::size_t d = scales_.size();
    Point point{{loss_.centre.begin(), loss_.centre.end()}, std::vector<double>(vectors.size() / d * (d + 1))};
    for (std::size_t i = 0; i < vectors.size(); ++i) point.values[i] = scales_[i % d] * vectors[i];
    broadcast(level_, point.values);
    const Survey sums =
        survey(level_, sample_, point, {Loss::squared, is_measured_ ? Detail::gradient : Detail::diagonal});
    for (std::size_t j = 0; j < d && !is_measured_; ++j) {
      const double share = scales_[j] * scales_[j] * sums.squares[j] / sums.weight();
      scales_[j] /= std::sqrt(std::max(share, 1.0));
      rest_[j] = scales_[j] > 0 ? std::max(1 - share, 0.0) : 0;
    }
    is_measured_ = true;
    for (std::size_t i = 0; i < vectors.size(); ++i)
      vectors[i] = scales_[i % d] * sums.gradient[i] / sums.weight() + rest_[i % d] * vectors[i];
  }

 private:
  const Level& level_;
  detail::RowsVariant sample_;
  EvenLoss loss_;
  std::vector<double> scales_;
  std::vector<double> rest_;  ///< of the diagonal
  bool is_measured_ = false;
};

/// Two steps of subspace iteration. Each direction that it finds is shrunk to the curvature of the least.
Directions find_directions(Correlations correlations, std::span<const double> diagonal) {
  constexpr double least_floor = 0.01;  // a sample may lack the few rows in which two columns differ
  constexpr double least_gain = 1.5;
  const Index d = std::ssize(diagonal);
  const Index count = std::min(d, most_directions);
  const algebra::BlasThreads threads{1};
  std::vector<double> basis(count * d);
  for (Index i = 0; i < count * d; ++i) basis[i] = random_uniform(directions_seed + 1, i) - 0.5;
  correlations.multiply(basis);
  if (!detail::all_finite(basis)) return {};
  algebra::orthonormalise(basis.data(), d, count);
  correlations.multiply(basis);
  if (!detail::all_finite(basis)) return {};
  const algebra::Svd svd = algebra::svd(algebra::orthonormalise(basis.data(), d, count));

  const double floor = std::max(svd.values.back(), least_floor);
  Directions found;
  for (Index i = 0; i < count && svd.values[i] > least_gain * floor; ++i) {
    found.factor = 1 / floor;
    for (Index j = 0; j < d; ++j) {
      double cell = 0;
      for (Index b = 0; b < count; ++b) cell += basis[b * d + j] * svd.u(b, i);
      found.rows.push_back(diagonal[j] > 0 ? cell * std::sqrt((1 - floor / svd.values[i]) * floor / diagonal[j]) : 0);
    }
  }
  return found;
}

}  // namespace

template <class T>
Directions leading_directions(const Level& level, const Rows<T>& rows, Index all_rows, const EvenLoss& loss) {
  constexpr Index most_cells = Index{1} << 24;
  constexpr Index least_saving = 8;  // the sample then costs a CPU at most about two rounds
  const Index d = rows.x.columns();
  const Index count = std::min(std::max<Index>(2048, 4 * d), most_cells / d);
  if (d < 2 || count < fewest_sampled || all_rows < least_saving * count) return {};
  const RowSample<T> sample{level, rows, all_rows, count};
  if (!(sample.worth(level) >= fewest_sampled)) return {};
  Directions found = find_directions({level, sample.rows(), loss}, loss.diagonal);
  broadcast(level, found.factor);
  broadcast(level, found.rows);
  return found;
}

template Directions leading_directions(const Level&, const Rows<float>&, Index, const EvenLoss&);
template Directions leading_directions(const Level&, const Rows<double>&, Index, const EvenLoss&);

}  // namespace metamr::smooth
