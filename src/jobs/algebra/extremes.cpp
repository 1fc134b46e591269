#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/algebra/lapack.hpp"
#include "jobs/algebra/tridiagonal.hpp"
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

/// Lanczos's method: an orthonormal basis of the powers of a matrix on one vector, in which the matrix is tridiagonal.
class Lanczos {
 public:
  Lanczos(const Matrix& a, Index most_steps) : a_(a), n_(narrow(a.rows())), along_(most_steps) {
    basis_.reserve((most_steps + 1) * n_);
    const Matrix start = random_directions(n_, 1);
    basis_.assign(start.data(), start.data() + n_);
  }

  Index steps() const { return std::ssize(diagonal_); }

  /// False if the powers have no new direction.
  bool step() {
    const int known = narrow(steps() + 1);
    basis_.resize(basis_.size() + n_);
    double* const next = &basis_[Index{known} * n_];
    symmetric_multiply(a_, next - n_, next);
    const double whole = norm(next, n_);
    double own = 0;
    for (int turn = 0; turn < 2; ++turn) {  // the second is for rounding
      cblas_dgemv(CblasColMajor, CblasTrans, n_, known, 1, basis_.data(), n_, next, 1, 0, along_.data(), 1);
      cblas_dgemv(CblasColMajor, CblasNoTrans, n_, known, -1, basis_.data(), n_, along_.data(), 1, 1, next, 1);
      own += along_[known - 1];
    }
    const double length = norm(next, n_);
    if (!(length > 1e-12 * whole)) return false;
    for (int c = 0; c < n_; ++c) next[c] /= length;
    diagonal_.push_back(own);
    beside_.push_back(length);
    return true;
  }

  /// Of the tridiagonal matrix.
  Eigenpairs ritz_pairs(Index count) const { return largest_eigenpairs(diagonal_, beside_, count); }

  double residual(const Eigenpairs& ritz, Index j) const {
    return beside_.back() * std::fabs(ritz.vectors(steps() - 1, j));
  }

  /// The first of those pairs, as pairs of the matrix itself.
  Eigenpairs expand(const Eigenpairs& ritz, Index count) const {
    Eigenpairs pairs{{ritz.values.begin(), ritz.values.begin() + count}, {n_, count}};
    multiply<double>({ritz.vectors.data()}, {basis_.data()}, steps(), 0, {pairs.vectors.data(), count, n_});
    return pairs;
  }

  /// At least the eigenvalue that follows some converged pairs, given the Ritz value that follows them.
  /// The eigenvalues' squares sum to the cells' squares, and each is at least its Ritz value.
  double bound_on_next(double ritz_value, double largest) const {
    const auto square = [largest](double value) { return (value / largest) * (value / largest); };
    double all = 0;
    for (Index c = 0; c < n_; ++c) all += 2 * square(norm(a_.data() + c * n_, c)) + square(a_(c, c));
    double seen = 0;
    for (Index j = 0; j < steps(); ++j) seen += square(diagonal_[j]) + (j > 0 ? 2 * square(beside_[j - 1]) : 0);
    const double rounding = 1e-14 * n_ * all;
    return largest * std::sqrt(all - seen + rounding + square(ritz_value));
  }

 private:
  const Matrix& a_;
  int n_;
  std::vector<double> basis_;  ///< a column for each step, and one more
  std::vector<double> along_;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace

std::optional<Eigenpairs> separated_eigenpairs(const Matrix& a, Index count, Index most_steps) {
  if (10 * (3 * count + 32) > a.rows() || most_steps < 2 * count + 10) return std::nullopt;
  Lanczos lanczos{a, most_steps};
  for (Index steps = 2 * count + 10; steps <= most_steps; steps += steps / 6 + 2) {
    while (lanczos.steps() < steps) {
      if (!lanczos.step()) return std::nullopt;
    }
    const Eigenpairs ritz = lanczos.ritz_pairs(count + 1);
    const double largest = ritz.values[0];
    bool has_converged = true;
    for (Index j = 0; j < count; ++j) has_converged = has_converged && lanczos.residual(ritz, j) <= 1e-15 * largest;
    if (!has_converged) continue;
    if (!(ritz.values[count - 1] >= resolved_share * largest)) return std::nullopt;
    Eigenpairs pairs = lanczos.expand(ritz, count);
    const bool is_clear = lanczos.bound_on_next(ritz.values[count], largest) <= pairs.values.back();
    return is_clear || are_largest(a, pairs) ? std::optional{std::move(pairs)} : std::nullopt;
  }
  return std::nullopt;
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
