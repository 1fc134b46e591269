#include <algorithm>
#include <cmath>

#include "matrix/exact_products.hpp"

namespace test {
namespace {

using metamr::detail::ScoreKind;

template <class S>
S term_of(ScoreKind kind, S x, S model) {
  return kind == ScoreKind::dots ? x * model : (x - model) * (x - model);
}

/// `sizes` gets the sums of the terms' magnitudes.
template <class S>
std::vector<double> soft_sums_in(const SoftSums& trial, ScoreKind kind, std::vector<double>& sizes) {
  const Index d = trial.table.columns;
  const Index k = std::ssize(trial.matrix) / d;
  std::vector<double> sums(k * d);
  sizes.assign(k * d, 0);
  for (Index i = 0; i < trial.table.rows; ++i) {
    const float* const x = &trial.table.x[i * d];
    std::vector<S> shares(k);
    for (Index j = 0; j < k; ++j) {
      for (Index c = 0; c < d; ++c) shares[j] += term_of<S>(kind, x[c], trial.matrix[j * d + c]);
      shares[j] *= trial.stiffness;
    }
    const S top = std::ranges::max(shares);
    S total = 0;
    for (S& share : shares) total += share = std::exp(share - top);
    for (Index j = 0; j < k; ++j) {
      const double weight = trial.table.weights[i] * shares[j] / total;
      for (Index c = 0; c < d; ++c) {
        sums[j * d + c] += weight * x[c];
        sizes[j * d + c] += weight * std::abs(x[c]);
      }
    }
  }
  return sums;
}

}  // namespace

SoftSums::SoftSums(const TrialShape& shape, ScoreKind kind, bool has_giant) {
  const ExactProducts<float> inputs{shape, kind, true};
  table = {shape.rows, shape.d, {inputs.x.x.begin(), inputs.x.x.end()}, {inputs.x.y.begin(), inputs.x.y.end()}};
  matrix = inputs.matrix;
  double size = 0;
  for (Index i = 0; i < shape.rows; ++i) {
    const double exponent = shape.values == Values::tiny_weights ? -30 * metamr::random_uniform(12, i) : 0;
    table.weights.push_back(static_cast<float>(std::pow(10.0, exponent)));
    const Index of_its_group = i % 2;
    for (Index c = 0; c < shape.d; ++c)
      size += std::abs(term_of<double>(kind, table.at(i, c), matrix[of_its_group * shape.d + c]));
  }
  stiffness = static_cast<float>(-static_cast<double>(shape.rows) / size);
  if (has_giant) table.at(shape.rows / 2, 0) = 1e20F;
  const std::vector<double> in_floats = soft_sums_in<float>(*this, kind, sizes);
  sums = soft_sums_in<double>(*this, kind, sizes);
  error_in_floats = error_of({in_floats.data(), shape.k, shape.d});
}

double SoftSums::error_of(MatrixView<const double> found) const {
  double worst = 0;
  for (Index cell = 0; cell < std::ssize(sums); ++cell) {
    const double error = std::abs(found.data()[cell] - sums[cell]) / sizes[cell];
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

}  // namespace test
