#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/algebra/lapack.hpp"
#include "jobs/algebra/pieces.hpp"

namespace metamr::algebra {
namespace {

/// From 0, for one column.
void take_conjugate_steps(const Matrix& a, double* b, Index steps) {
  const int n = narrow(a.rows());
  std::vector<double> residual(b, b + n);
  std::vector<double> direction = residual;
  std::vector<double> product(n);
  std::fill_n(b, n, 0.0);
  double square = cblas_ddot(n, residual.data(), 1, residual.data(), 1);
  for (const double least = 1e-24 * square; steps > 0 && square > least; --steps) {
    symmetric_multiply(a, direction.data(), product.data());
    const double curvature = cblas_ddot(n, direction.data(), 1, product.data(), 1);
    if (!(curvature > 0)) return;
    cblas_daxpy(n, square / curvature, direction.data(), 1, b, 1);
    cblas_daxpy(n, -square / curvature, product.data(), 1, residual.data(), 1);
    const double before = std::exchange(square, cblas_ddot(n, residual.data(), 1, residual.data(), 1));
    for (int i = 0; i < n; ++i) direction[i] = residual[i] + square / before * direction[i];
  }
}

/// The axes with the largest diagonal entries.
Eigenpairs longest_axes(const Matrix& a, Index count) {
  std::vector<Index> axes(a.rows());
  std::iota(axes.begin(), axes.end(), Index{0});
  std::ranges::stable_sort(axes, std::greater{}, [&](Index c) { return a(c, c); });
  Eigenpairs pairs{{}, {a.rows(), count}};
  for (Index j = 0; j < count; ++j) {
    pairs.values.push_back(a(axes[j], axes[j]));
    pairs.vectors(axes[j], j) = 1;
  }
  return pairs;
}

}  // namespace

Eigenpairs eigenpairs_in_a_piece(const Matrix& a, Index count) {
  constexpr double most_steps = 30;
  const int n = narrow(a.rows());
  const int k = narrow(count);
  Eigenpairs pairs = longest_axes(a, count);
  const double step_cost = operations(2, n, n, std::max(k, 8)) + operations(12, n, k, k);
  const auto steps = static_cast<int>(std::min(piece_operations / step_cost, most_steps));
  if (steps < 2) return pairs;

  Matrix basis = pairs.vectors;
  Matrix products{n, k};
  for (int step = 1;; ++step) {
    cblas_dsymm(CblasColMajor, CblasLeft, CblasUpper, n, k, 1, a.data(), n, basis.data(), n, 0, products.data(), n);
    if (step == steps) break;
    std::swap(basis, products);
    orthonormalise(basis.data(), n, k);
  }
  Matrix within{k, k};
  multiply<double>({basis.data()}, {products.data(), true}, n, 0, {within.data(), k, k});
  Eigenpairs turn = largest_eigenpairs(std::move(within), k);
  multiply<double>({turn.vectors.data()}, {basis.data()}, k, 0, {pairs.vectors.data(), k, n});
  pairs.values = std::move(turn.values);
  return pairs;
}

bool solve_in_a_piece(Matrix a, Matrix& b) {
  const Index n = a.rows();
  if (operations(1.0 / 3, n, n, n) <= piece_operations) {
    if (!cholesky(a)) return false;
    cholesky_solve(a, b);
    return true;
  }
  const auto steps = static_cast<Index>(piece_operations / operations(2 * memory_bound, n, n, b.columns()));
  for (Index t = 0; t < b.columns(); ++t) take_conjugate_steps(a, &b(0, t), steps);
  return true;
}

}  // namespace metamr::algebra
