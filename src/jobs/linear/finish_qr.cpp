#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/linear/direct.hpp"

namespace metamr::linear {
namespace {

using algebra::Matrix;

/// The triangular system r·w = b over the features that are not flat.
struct System {
  std::vector<Index> features;
  std::vector<double> norms;  ///< of each feature before centring, which its rounding is relative to
  Matrix r{0, 0};
  Matrix b{0, 0};
};

/// `full` is the centred factor, of features and then targets.
System without_flat_features(const DirectProblem& problem, const ColumnMoments& moments, const Matrix& full) {
  System system;
  for (Index j = 0; j < problem.features; ++j) {
    if (moments.is_flat(j, problem.intercept, problem.rounding)) continue;
    system.features.push_back(j);
    system.norms.push_back(std::sqrt(moments.mean_square(j, false)) * std::sqrt(moments.weight));
  }
  const auto kept = static_cast<Index>(system.features.size());
  const Index size = kept + problem.targets;
  std::vector<Index> sources = system.features;
  for (Index t = 0; t < problem.targets; ++t) sources.push_back(problem.features + t);
  // The rows of the flat features are stacked on the triangle that the others leave.
  Matrix stacked{0, 0};
  if (size < full.rows()) {
    stacked = {size, size};
    Matrix rest{full.rows() - size, size};
    for (Index k = 0; k < size; ++k) {
      for (Index i = 0, place = 0; i <= sources[k]; ++i)
        (i == sources[place] ? stacked(place++, k) : rest(i - place, k)) = full(i, sources[k]);
    }
    algebra::stack_qr(stacked.data(), size, rest.data(), rest.rows(), 0);
  }
  const double* const r = size < full.rows() ? stacked.data() : full.data();
  system.r = {kept, kept};
  system.b = {kept, problem.targets};
  for (Index k = 0; k < kept; ++k) std::copy_n(r + k * size, k + 1, &system.r(0, k));
  for (Index t = 0; t < problem.targets; ++t) std::copy_n(r + (kept + t) * size, kept, system.b.data() + t * kept);
  return system;
}

/// The system's triangle for features of norm 1, in the corner of a square of that size.
Matrix scaled_triangle(const System& system, Index size) {
  Matrix scaled{size, size};
  for (Index j = 0; j < system.r.rows(); ++j) {
    for (Index i = 0; i <= j; ++i) scaled(i, j) = system.r(i, j) / system.norms[static_cast<std::size_t>(j)];
  }
  return scaled;
}

double factorisation_noise(double largest_value, double growth) {
  return 16 * epsilon * std::max(growth, 16.0) * largest_value;
}

/// The ends of the scaled triangle's spectrum.
struct Spectrum {
  double largest;
  algebra::SingularPairs smallest;  ///< all that the rank drops, and at least one more if there is any
  NumericalRank found;
};

/// Without a whole SVD, where few values are dropped and the others are clearly not.
std::optional<Spectrum> clear_spectrum(Matrix scaled, double rounding) {
  constexpr Index spare = 4;
  const Index n = scaled.rows();
  if (n < 8 * spare) return std::nullopt;
  const double largest = algebra::largest_singular_value(scaled);
  const double bound = factorisation_noise(largest, static_cast<double>(n)) + rounding;
  Index count = spare;
  for (Index j = 0; j < n; ++j) {
    if (std::abs(scaled(j, j)) <= 64 * bound) ++count;
    if (std::abs(scaled(j, j)) < epsilon * largest) scaled(j, j) = epsilon * largest;
  }
  if (count > n / 2 || !(largest > 0)) return std::nullopt;
  std::optional<algebra::SingularPairs> smallest = algebra::smallest_singular_pairs(scaled, count);
  if (!smallest) return std::nullopt;
  std::vector<double> values = smallest->values;
  values.insert(values.begin(), n - count, largest);
  const NumericalRank found = numerical_rank(values, rounding);
  const bool is_clear = found.rank > n - count && values[found.rank - 1] > 4 * bound &&
                        (found.rank == n || values[found.rank] < 1e-2 * values[found.rank - 1]);
  if (!is_clear) return std::nullopt;
  return Spectrum{largest, std::move(*smallest), found};
}

Spectrum spectrum_of(const System& system, double rounding) {
  const Index n = system.r.rows();
  if (std::optional<Spectrum> clear = clear_spectrum(scaled_triangle(system, n), rounding)) return std::move(*clear);
  algebra::Svd svd = algebra::svd(scaled_triangle(system, n));
  const double largest = svd.values.front();
  const NumericalRank found = numerical_rank(svd.values, rounding);
  return {largest, {std::move(svd.values), std::move(svd.v_transposed)}, found};
}

/// The weights are in the upper half.
Matrix solve_ridge(const System& system, double ridge) {
  const Index n = system.r.rows();
  Matrix a{2 * n, n};
  Matrix b{2 * n, system.b.columns()};
  // The heavier block goes on top, where Householder steps lose nothing of the lighter.
  for (Index i = 0; i < n; ++i) {
    const bool penalty_first = std::sqrt(ridge) > std::abs(system.r(i, i));
    const Index data_row = penalty_first ? n + i : i;
    a(penalty_first ? i : n + i, i) = std::sqrt(ridge);
    for (Index j = i; j < n; ++j) a(data_row, j) = system.r(i, j);
    for (Index t = 0; t < b.columns(); ++t) b(data_row, t) = system.b(i, t);
  }
  algebra::least_squares(a, a.rows(), b);
  return b;
}

/// Whether moving `w` changes its predictions by no more than rounding does. A shorter w is not worth a worse fit.
bool keeps_fit(const System& system, View<const double> w, View<const double> move, double blur) {
  std::vector<double> moved(w.size());
  double size = 0;
  for (Index j = 0; j < w.size(); ++j) {
    for (Index i = 0; i <= j; ++i) moved[i] += system.r(i, j) * move[j];
    size = std::hypot(size, system.norms[static_cast<std::size_t>(j)] * w[j]);
  }
  const double change = algebra::norm(moved.data(), w.size());
  return change <= std::max(100 * blur, 1e-9) * size;
}

/// The shortest solution in the scaled coordinates. More equations hold it at 0 along the rows of `null_space`.
Matrix solve_scaled(const System& system, const Matrix& null_space, double largest_value) {
  const Index n = system.r.rows();
  Matrix w = system.b;
  const Index size = n + w.columns();
  Matrix both = scaled_triangle(system, size);
  for (Index t = 0; t < w.columns(); ++t) std::copy_n(&w(0, t), n, &both(0, n + t));
  Matrix held{null_space.rows(), size};
  for (Index i = 0; i < null_space.rows() * n; ++i) held.data()[i] = largest_value * null_space.data()[i];
  algebra::stack_qr(both.data(), size, held.data(), held.rows(), 0);
  Matrix padded{size, w.columns()};  // with zeros, which stay so where the targets' diagonal is 1
  for (Index t = 0; t < w.columns(); ++t) {
    std::copy_n(&both(0, n + t), n, &padded(0, t));
    both(n + t, n + t) = 1;
  }
  algebra::triangular_solve(both, padded);
  for (Index t = 0; t < w.columns(); ++t) {
    std::copy_n(&padded(0, t), n, &w(0, t));
    for (Index k = 0; k < null_space.rows(); ++k) {
      double along = 0;
      for (Index j = 0; j < n; ++j) along += null_space(k, j) * w(j, t);
      for (Index j = 0; j < n; ++j) w(j, t) -= along * null_space(k, j);
    }
  }
  return w;
}

/// Solves in the scaled coordinates, then takes out the part along the null space in the original ones.
Matrix solve_least_norm(const System& system, const Spectrum& spectrum) {
  const Index n = system.r.rows();
  const Index dropped = n - spectrum.found.rank;
  if (dropped == n) return {n, system.b.columns()};
  const double* const norms = system.norms.data();
  const std::vector<double>& values = spectrum.smallest.values;
  const Index first_dropped = std::ssize(values) - dropped;
  Matrix null_space{dropped, n};
  for (Index j = 0; j < n; ++j) {
    for (Index k = 0; k < dropped; ++k) null_space(k, j) = spectrum.smallest.v_transposed(first_dropped + k, j);
  }
  Matrix w = solve_scaled(system, null_space, spectrum.largest);

  // Noise in a null vector would be magnified where it falls on a feature of small scale.
  const double blur = std::max(values[first_dropped], 4 * epsilon * spectrum.largest);
  const double noise = std::min(4 * std::sqrt(static_cast<double>(dropped)) * blur / values[first_dropped - 1],
                                1e-3 / std::sqrt(static_cast<double>(n)));
  std::vector<double> noises;
  for (Index j = 0; j < n; ++j) {
    for (Index t = 0; t < w.columns(); ++t) w(j, t) /= norms[j];
    for (Index k = 0; k < dropped; ++k) null_space(k, j) /= norms[j];
    noises.push_back(noise / norms[j]);
  }
  Matrix excess = algebra::project_on_rows(std::move(null_space), w, std::move(noises));
  for (Index t = 0; t < w.columns(); ++t) {
    if (!keeps_fit(system, {&w(0, t), n}, {&excess(0, t), n}, blur)) continue;
    for (Index j = 0; j < n; ++j) w(j, t) -= excess(j, t);
  }
  return w;
}

double squared_error(const Matrix& full, View<const double> w, Index target_column) {
  const double* const target = full.data() + target_column * full.rows();
  std::vector<double> residuals(target, target + target_column + 1);
  for (Index j = 0; j < w.size(); ++j) {
    for (Index i = 0; i <= j; ++i) residuals[i] -= full(i, j) * w[j];
  }
  return std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
}

}  // namespace

NumericalRank numerical_rank(const std::vector<double>& singular_values, double rounding, double least_growth) {
  const double growth = std::max(static_cast<double>(singular_values.size()), least_growth);
  const double noise = factorisation_noise(singular_values.front(), growth);
  const auto count_above = [&](double bound) {
    return std::ranges::count_if(singular_values, [&](double value) { return value > bound; });
  };
  return {count_above(noise + rounding), count_above(noise + rounding_of<double>)};
}

bool is_near_means(const DirectProblem& problem, const ColumnMoments& moments) {
  for (std::size_t j = 0; j < problem.shift.size(); ++j) {
    const double allowed = 2 * std::sqrt(moments.variance[j]) + 1e-12 * std::abs(moments.mean[j]);
    if (std::abs(problem.shift[j] - moments.mean[j]) > allowed) return false;
  }
  return true;
}

bool is_as_exact_as_qr(const DirectProblem& problem, const ColumnMoments& moments, const GramRoot& root) {
  double kept = 0;
  for (Index j = 0; j < problem.features + problem.targets; ++j) {
    if (moments.is_flat(j, problem.intercept, problem.rounding)) continue;
    if (moments.mean_square(j, problem.intercept) * moments.weight < 1e-280) return false;
    if (j < problem.features) ++kept;
  }
  return root.floor <= factorisation_noise(1, kept) / 4;
}

Solution solve_from_qr(const DirectProblem& problem, ColumnMoments moments, const double* r) {
  const Index d = problem.features;
  const Index size = d + problem.targets;
  const Index skip = problem.intercept ? 1 : 0;  // past the ones, the factor is that of the centred data
  Matrix full{size, size};
  for (Index j = 0; j < size; ++j) std::copy_n(r + (j + skip) * (size + 1) + skip, j + 1, &full(0, j));

  const System system = without_flat_features(problem, moments, full);
  Matrix w = system.b;
  NumericalRank found;
  if (!system.features.empty()) {
    const Spectrum spectrum = spectrum_of(system, problem.rounding);
    found = spectrum.found;
    if (problem.l2 > 0) {
      w = solve_ridge(system, problem.l2 * moments.weight);
    } else if (found.rank < system.r.rows()) {
      w = solve_least_norm(system, spectrum);
    } else {
      algebra::triangular_solve(system.r, w);
    }
  }

  Solution solution{std::move(moments), std::vector<double>(problem.targets * d), {}, found.rank, found.rank_in_double};
  const MatrixView<double> coefficients{solution.coefficients.data(), problem.targets, d};
  for (Index t = 0; t < problem.targets; ++t) {
    for (Index k = 0; k < system.r.rows(); ++k) coefficients[t][system.features[k]] = w(k, t);
    solution.squared_errors.push_back(squared_error(full, coefficients[t], d + t));
  }
  return solution;
}

}  // namespace metamr::linear
