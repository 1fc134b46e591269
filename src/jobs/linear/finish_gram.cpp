#include <algorithm>
#include <cmath>
#include <utility>

#include "jobs/linear/direct.hpp"

namespace metamr::linear {
namespace {

using algebra::Matrix;

/// The parts of a Gram matrix that are needed on the host.
struct GramBorder {
  std::vector<double> diagonal;
  std::vector<double> last_rows;  ///< those of the targets and the ones
};

class GramSystem {
 public:
  GramSystem(const DirectProblem& problem, const GramBorder& border)
      : problem_(problem),
        d_(problem.features),
        diagonal_(border.diagonal.data()),
        last_rows_(border.last_rows.data(), problem.targets + 1, d_ + problem.targets + 1) {
    const View<const double> sums = last_rows_[problem.targets];
    moments_ = {sums[sums.size() - 1], problem.shift, problem.shift};
    for (std::size_t j = 0; j < problem.shift.size(); ++j) {
      const double offset = sums[static_cast<Index>(j)] / moments_.weight;
      moments_.mean[j] += offset;
      moments_.variance[j] = std::max(diagonal_[j] / moments_.weight - offset * offset, 0.0);
      offset_.push_back(problem.intercept ? offset * std::sqrt(moments_.weight) : 0);
    }
  }

  /// Scales the features, and tells whether every column's moments can be trusted.
  bool scale() {
    for (Index j = 0; j < d_ + problem_.targets; ++j) {
      const bool centred = problem_.intercept || j >= d_;  // R² centres the targets in any case
      const double square = moments_.mean_square(j, centred);
      const double shifted = diagonal_[j] / moments_.weight;
      const double uncentred = moments_.mean_square(j, false);
      if (!std::isfinite(shifted) || !std::isfinite(uncentred)) return false;
      const bool flat = moments_.is_flat(j, centred, problem_.rounding);
      if (flat && centred && shifted > most_cancellation * problem_.rounding * problem_.rounding * uncentred)
        return false;
      if (!flat && shifted > most_cancellation * square) return false;
      if (j >= d_) continue;
      scale_.push_back(flat ? 0 : 1 / std::sqrt(square * moments_.weight));
      if (flat) continue;
      ++rank_;
      cancellation_ = std::max(cancellation_, shifted / square);
      least_spread_ = std::min(least_spread_, square / uncentred);
    }
    return true;
  }

  bool is_well_conditioned(Factoriser& factoriser) const {
    if (!factoriser.factor(offset_, scale_, std::vector<double>(d_))) return false;
    const double smallest = factoriser.smallest_eigenvalue(d_);
    const double magnification = cancellation_ * std::sqrt(static_cast<double>(d_)) / smallest;
    // Errors of 1e-16 in the matrix may grow to 1e-11 for f64 data, and to 1e-8 for f32.
    const double allowed = problem_.rounding > rounding_of<double> ? 1e8 : 1e5;
    const bool clearly_full_rank = smallest * least_spread_ > 100 * problem_.rounding * problem_.rounding;
    return magnification <= allowed && clearly_full_rank;
  }

  std::optional<Solution> solve(Factoriser& factoriser) const {
    const double ridge = problem_.l2 * moments_.weight;
    if (ridge > 0 && !factoriser.factor(offset_, scale_, std::vector<double>(d_, ridge))) return std::nullopt;
    const double* const scale = scale_.data();
    Matrix b{d_, problem_.targets};
    for (Index t = 0; t < problem_.targets; ++t) {
      for (Index j = 0; j < d_; ++j) b(j, t) = scale[j] * cross(t, j);
    }
    factoriser.solve(b);

    Solution solution{.moments = moments_, .coefficients = {}, .squared_errors = {}, .rank = rank_};
    for (Index t = 0; t < problem_.targets; ++t) {
      double error = cross(t, d_ + t);
      for (Index j = 0; j < d_; ++j) {
        const double w = scale[j] == 0 ? 0 : scale[j] * b(j, t);
        solution.coefficients.push_back(w);
        error -= w * (cross(t, j) + ridge * w);
      }
      solution.squared_errors.push_back(std::max(error, 0.0));
    }
    return solution;
  }

 private:
  static constexpr double most_cancellation = 1e4;

  double cross(Index target, Index column) const {
    const double* const offset = offset_.data();
    return last_rows_[target][column] - offset[d_ + target] * offset[column];
  }

  const DirectProblem& problem_;
  Index d_;
  const double* diagonal_;
  MatrixView<const double> last_rows_;
  ColumnMoments moments_;
  std::vector<double> offset_;
  std::vector<double> scale_;
  Index rank_ = 0;
  double cancellation_ = 1;  // how much of a feature's sum of squares centring takes away, at worst
  double least_spread_ = 1;
};

}  // namespace

std::optional<Solution> solve_from_gram(const DirectProblem& problem, const PlacedGram& gram) {
  const GramBorder border{gram.diagonal(), gram.last_rows(problem.targets + 1)};
  const std::unique_ptr<Factoriser> factoriser = gram.factoriser();
  GramSystem system{problem, border};
  if (!system.scale() || !system.is_well_conditioned(*factoriser)) return std::nullopt;
  return system.solve(*factoriser);
}

Solution solve_roughly(const DirectProblem& problem, ColumnMoments moments, const Matrix& gram) {
  constexpr double faint = 1e-9;
  const Index d = problem.features;
  const Index skip = problem.intercept ? 1 : 0;
  const Index size = skip + d;
  const double weight = problem.intercept ? gram(0, 0) : gram(gram.rows() - 1, gram.rows() - 1);
  Solution solution{std::move(moments), std::vector<double>(problem.targets * d), {}, {}};
  if (!(weight / solution.moments.weight * static_cast<double>(problem.rows) >= 2 * static_cast<double>(size)))
    return solution;

  std::vector<double> scales(size);
  Matrix a{size, size};
  Matrix b{size, problem.targets};
  for (Index j = 0; j < size; ++j) {
    const double square = gram(j, j) + (j < skip ? 0 : problem.l2 * weight);
    const bool is_flat = j >= skip && solution.moments.is_flat(j - skip, problem.intercept, problem.rounding);
    scales[j] = !is_flat && std::isnormal(square) ? 1 / std::sqrt(square) : 0;
    for (Index i = 0; i < j; ++i) a(i, j) = gram(i, j) * scales[i] * scales[j];
    a(j, j) = 1 + faint;
    for (Index t = 0; t < problem.targets; ++t) b(j, t) = gram(j, size + t) * scales[j];
  }
  if (!algebra::solve_in_a_piece(std::move(a), b)) return solution;
  for (Index i = 0; i < problem.targets * d; ++i)
    solution.coefficients[i] = b(skip + i % d, i / d) * scales[skip + i % d];
  return solution;
}

}  // namespace metamr::linear
