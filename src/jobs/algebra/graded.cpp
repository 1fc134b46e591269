// Eigenpairs of a matrix whose values span more orders of magnitude than one solve resolves.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "jobs/algebra/panels.hpp"

namespace metamr::algebra {
namespace {

std::vector<double> diagonal_of(const Matrix& a) {
  std::vector<double> diagonal(a.rows());
  for (Index j = 0; j < a.rows(); ++j) diagonal[j] = a(j, j);
  return diagonal;
}

/// The first pair alone, if it has nearly all of the trace, as a column of timestamps or two far groups give it.
std::optional<Eigenpairs> dominant_pair(const Matrix& a) {
  constexpr double others_share = 1e-4;  // so each power gains four digits
  constexpr int powers = 6;
  const Index n = a.rows();
  const std::vector<double> diagonal = diagonal_of(a);
  const double trace = std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
  Eigenpairs pair{{0}, {n, 1}};
  pair.vectors(std::ranges::max_element(diagonal) - diagonal.begin(), 0) = 1;
  std::vector<double> product(n);
  for (int power = 1; power <= powers; ++power) {
    symmetric_multiply(a, pair.vectors.data(), product.data());
    const double length = pair.values[0] = norm(product.data(), n);
    if (!std::isnormal(length) || (power > 1 && std::fabs(length - trace) > others_share * trace)) return std::nullopt;
    for (Index c = 0; c < n; ++c) pair.vectors(c, 0) = product[c] / length;
  }
  return pair;
}

/// An orthonormal basis that starts with the span of some vectors. After the swaps that elimination makes, reflectors
/// keep the digits of small rows beside large ones.
class Completion {
 public:
  explicit Completion(Matrix vectors) : reflectors_(std::move(vectors)) {
    Matrix spoilt = reflectors_;
    pivots_ = pivot_rows(block_of(spoilt));
    swap_rows(reflectors_, 1);
    scales_ = factor_qr(block_of(reflectors_));
  }

  /// Replaces a symmetric matrix, of which both triangles are given, with its part beyond that span.
  void restrict_to_rest(Matrix& a) {
    swap_rows(a, 1);
    for (Index j = 0; j < std::ssize(pivots_); ++j) {
      if (pivots_[j] != j + 1) std::swap_ranges(&a(0, j), &a(0, j) + a.rows(), &a(0, pivots_[j] - 1));
    }
    apply_q("T", block_of(reflectors_), scales_.data(), block_of(a));
    apply_q_from_right(block_of(reflectors_), scales_.data(), block_of(a).from(narrow(reflectors_.columns()), 0));
    a.drop_first(reflectors_.columns());
  }

  /// Replaces coordinates with their vectors.
  void expand(Matrix& columns) {
    apply_q("N", block_of(reflectors_), scales_.data(), block_of(columns));
    swap_rows(columns, -1);
  }

 private:
  void swap_rows(Matrix& a, int direction) const {
    const Block all = block_of(a);
    const int first = 1;
    const int last = narrow(std::ssize(pivots_));
    LAPACK_dlaswp(&all.columns, all.cells, &all.stride, &first, &last, pivots_.data(), &direction);
  }

  Matrix reflectors_;
  std::vector<int> pivots_;
  std::vector<double> scales_;
};

/// Keeps the first `found` pairs, and solves for the others in the rest of the space.
Eigenpairs solve_for_rest(Matrix a, Eigenpairs pairs, Index found, Index count, const EigenSolver& solve) {
  const Index n = a.rows();
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) a(j, i) = a(i, j);
  }
  // A product with the matrix gives the small entries of the vectors their digits, so that the rest of the basis has no
  // rounding of the large values in it.
  Matrix products{n, found};
  multiply<double>({pairs.vectors.data()}, {a.data()}, n, 0, {products.data(), found, n});
  Completion basis{std::move(products)};
  basis.restrict_to_rest(a);
  const Eigenpairs smaller = largest_graded_eigenpairs(std::move(a), count - found, solve);

  pairs.values.resize(count);
  pairs.vectors = {n, count};
  for (Index j = 0; j < found; ++j) pairs.vectors(j, j) = 1;
  for (Index j = found; j < count; ++j) {
    pairs.values[j] = std::min(smaller.values[j - found], pairs.values[j - 1]);
    std::copy_n(smaller.vectors.data() + (j - found) * (n - found), n - found, &pairs.vectors(found, j));
  }
  basis.expand(pairs.vectors);
  return pairs;
}

}  // namespace

Eigenpairs largest_graded_eigenpairs(Matrix a, Index count, const EigenSolver& solve) {
  if (std::optional<Eigenpairs> first = dominant_pair(a))
    return count == 1 ? std::move(*first) : solve_for_rest(std::move(a), std::move(*first), 1, count, solve);
  Eigenpairs pairs = solve(a, count);
  const double least = resolved_share * pairs.values[0];
  const Index found = std::ranges::count_if(pairs.values, [&](double value) { return value >= least; });
  if (found == count || !(least > 0)) return pairs;
  // Solving again gains a matrix with an even diagonal only a digit or so, and these values have seven already.
  const auto [narrowest, widest] = std::ranges::minmax(diagonal_of(a));
  if (widest <= 4 * narrowest && pairs.values.back() >= least / 100) return pairs;
  return solve_for_rest(std::move(a), std::move(pairs), found, count, solve);
}

}  // namespace metamr::algebra
