#include <algorithm>
#include <cmath>
#include <numeric>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/random.hpp"

namespace metamr::algebra {
namespace {

Matrix random_directions(Index rows, Index columns) {
  Matrix v{rows, columns};
  for (Index i = 0; i < rows * columns; ++i) v.data()[i] = random_uniform(0, static_cast<std::uint64_t>(i)) - 0.5;
  orthonormalise(v.data(), rows, columns);
  return v;
}

/// Whether all other eigenvalues are at most the least of these: one start vector cannot see that a value repeats.
bool are_largest(const Matrix& a, const Eigenpairs& pairs) {
  const Index n = a.rows();
  Matrix rest{n, n};
  std::transform(a.data(), a.data() + n * n, rest.data(), [](double cell) { return -cell; });
  for (Index c = 0; c < n; ++c) rest(c, c) += pairs.values.back() + 1e-14 * pairs.values.front();
  Matrix scaled = pairs.vectors;
  for (Index j = 0; j < scaled.columns(); ++j) {
    for (Index c = 0; c < n; ++c) scaled(c, j) *= std::sqrt(pairs.values[j]);
  }
  add_outer_products(scaled.data(), n, scaled.columns(), rest.data());
  return cholesky(rest);
}

}  // namespace

std::optional<Eigenpairs> separated_eigenpairs(const Matrix& a, Index count) {
  const Index n = a.rows();
  const Index steps = 3 * count + 32;
  if (10 * steps > n) return std::nullopt;
  Matrix basis{n, steps + 1};
  std::copy_n(random_directions(n, 1).data(), n, basis.data());
  Matrix reduced{steps, steps};
  double length = 0;
  for (Index j = 0; j < steps; ++j) {
    double* const next = &basis(0, j + 1);
    symmetric_multiply(a, &basis(0, j), next);
    const double whole = norm(next, n);
    for (Index turn = 0; turn < 2 * (j + 1); ++turn) {  // twice over all earlier vectors, for rounding
      const double* const earlier = &basis(0, turn % (j + 1));
      const double along = std::transform_reduce(next, next + n, earlier, 0.0);
      for (Index c = 0; c < n; ++c) next[c] -= along * earlier[c];
      reduced(turn % (j + 1), j) += along;
    }
    length = norm(next, n);
    if (!(length > 1e-12 * whole)) return std::nullopt;
    for (Index c = 0; c < n; ++c) next[c] /= length;
  }

  const Eigenpairs small = largest_eigenpairs(std::move(reduced), count);
  for (Index j = 0; j < count; ++j) {
    const double residual = length * std::fabs(small.vectors(steps - 1, j));
    if (!(residual <= 1e-15 * small.values[0] && small.values[j] >= resolved_share * small.values[0]))
      return std::nullopt;
  }
  Eigenpairs pairs{small.values, {n, count}};
  multiply<double>({small.vectors.data()}, {basis.data()}, steps, 0, {pairs.vectors.data(), count, n});
  return are_largest(a, pairs) ? std::optional{std::move(pairs)} : std::nullopt;
}

double largest_singular_value(const Matrix& r) {
  Matrix v = random_directions(r.rows(), 1);
  double value = 0;
  for (int step = 0; step < 12; ++step) {
    triangular_multiply(r, v, step % 2 == 1);
    value = std::abs(orthonormalise(v.data(), v.rows(), 1)(0, 0));
  }
  return value;
}

std::optional<SingularPairs> smallest_singular_pairs(const Matrix& r, Index count) {
  constexpr double most_growth = 1e20;  // beyond it, the rounding of one direction drowns the others
  const Index n = r.rows();
  Matrix v = random_directions(n, count);
  for (int step = 0; step < 6; ++step) {
    triangular_solve(r, v, step % 2 == 0);
    if (!(norm(v.data(), n * count) < most_growth)) return std::nullopt;
    orthonormalise(v.data(), n, count);
  }
  Matrix image = v;
  triangular_multiply(r, image);
  Svd small = svd(orthonormalise(image.data(), n, count));
  SingularPairs pairs{std::move(small.values), {count, n}};
  // Read by rows, each matrix is its transpose.
  multiply<double>({v.data(), true}, {small.v_transposed.data()}, count, 0, {pairs.v_transposed.data(), n, count});
  return pairs;
}

}  // namespace metamr::algebra
