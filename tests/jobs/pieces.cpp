// Work that a Deadline can end. Each matrix is just too large for one piece.

#include "jobs/algebra/pieces.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/time_limit.hpp"
#include "metamr/core/random.hpp"
#include "metamr/cpu/cpu.hpp"
#include "support/catch.hpp"
#include "support/passed_deadline.hpp"

namespace test {
namespace {

using namespace metamr;
using algebra::Matrix;

Matrix random_matrix(Index rows, Index columns, std::uint64_t seed = 1) {
  Matrix a{rows, columns};
  for (Index i = 0; i < rows * columns; ++i) a.data()[i] = random_uniform(seed, i) - 0.5;
  return a;
}

/// Its eigenvalues are from 0.4 to 1.6, but for one of about `spike`.
Matrix positive_matrix(Index n, double spike = 0) {
  Matrix a = random_matrix(n, n);
  const double scale = 1 / std::sqrt(static_cast<double>(n));
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) a(j, i) = a(i, j) = scale * (a(i, j) + spike * scale);
    a(j, j) = 1;
  }
  return a;
}

Matrix times(const Matrix& a, const Matrix& b, bool transposes_a = false) {
  Matrix c{transposes_a ? a.columns() : a.rows(), b.columns()};
  algebra::multiply<double>({b.data()}, {a.data(), transposes_a}, b.rows(), 0, {c.data(), c.columns(), c.rows()});
  return c;
}

/// Over the rows of `b`. A NaN makes it infinite.
double gap(const Matrix& a, const Matrix& b) {
  double most = 0;
  for (Index j = 0; j < b.columns(); ++j) {
    for (Index i = 0; i < b.rows(); ++i)
      most = std::max(most, std::isnan(a(i, j)) ? HUGE_VAL : std::fabs(a(i, j) - b(i, j)));
  }
  return most;
}

/// A copy with rows of zeros below.
Matrix padded(const Matrix& a, Index rows) {
  Matrix longer{rows, a.columns()};
  for (Index j = 0; j < a.columns(); ++j) std::copy_n(a.data() + j * a.rows(), a.rows(), &longer(0, j));
  return longer;
}

double eigen_gap(const Matrix& a, algebra::Eigenpairs pairs) {
  const Matrix products = times(a, pairs.vectors);
  for (Index i = 0; i < a.rows() * products.columns(); ++i) pairs.vectors.data()[i] *= pairs.values[i / a.rows()];
  return gap(products, pairs.vectors);
}

void check_orthonormal(const Matrix& q) {
  const Matrix x = random_matrix(q.columns(), 2);
  CHECK(gap(times(q, times(q, x), true), x) < 1e-13);
}

TEST_CASE("a Cholesky factor by panels solves, and tells a matrix that is not positive") {
  const algebra::BlasThreads alone{1};
  Matrix a = positive_matrix(2400);
  const Matrix x = random_matrix(2400, 2);
  Matrix b = times(a, x);
  Matrix root = a;
  REQUIRE(algebra::cholesky(root));
  algebra::cholesky_solve(root, b);
  CHECK(gap(b, x) < 1e-13);

  b = times(a, x);
  CHECK(algebra::solve_in_a_piece(a, b));
  CHECK(gap(b, x) < 1e-10);
  a(100, 100) = -1;
  CHECK_FALSE(algebra::cholesky(a));
}

TEST_CASE("an SVD and eigenpairs by panels are exact") {
  const algebra::BlasThreads alone{1};
  const Matrix a = random_matrix(900, 900);
  const algebra::Svd svd = algebra::svd(a);
  check_orthonormal(svd.u);
  check_orthonormal(svd.v_transposed);
  CHECK(std::is_sorted(svd.values.rbegin(), svd.values.rend()));
  const Matrix x = random_matrix(900, 1, 2);
  Matrix turned = times(svd.v_transposed, x);
  for (Index i = 0; i < 900; ++i) turned(i, 0) *= svd.values[i];
  CHECK(gap(times(svd.u, turned), times(a, x)) < 1e-12);

  const Matrix symmetric = positive_matrix(1100, 5);
  const algebra::Eigenpairs pairs = algebra::largest_eigenpairs(symmetric, 3);
  check_orthonormal(pairs.vectors);
  CHECK(eigen_gap(symmetric, pairs) < 1e-13);
  const algebra::Eigenpairs rough = algebra::eigenpairs_in_a_piece(symmetric, 3);
  check_orthonormal(rough.vectors);
  CHECK_THAT(rough.values[0], WithinRel(pairs.values[0], 1e-12));
  CHECK_THAT(rough.values[2], WithinRel(pairs.values[2], 0.05));
}

TEST_CASE("a QR by panels keeps the digits of small rows") {
  const algebra::BlasThreads alone{1};
  constexpr Index n = 1650;
  const auto size_of = [](Index row) { return row % 3 == 2 ? 1e20 : 1; };
  const Matrix plain = random_matrix(n, n);
  Matrix q = plain;
  for (Index i = 0; i < n * n; ++i) q.data()[i] *= size_of(i % n);
  const Matrix r = algebra::orthonormalise(q.data(), n, n);
  check_orthonormal(q);
  const Matrix x = random_matrix(n, 1, 2);
  Matrix product = times(q, times(r, x));
  for (Index i = 0; i < n; ++i) product(i, 0) /= size_of(i);
  CHECK(gap(product, times(plain, x)) < 1e-10);
}

TEST_CASE("least squares by panels give the shortest solution") {
  const algebra::BlasThreads alone{1};
  const auto [rows, columns] = GENERATE(std::pair<Index, Index>{2300, 1000}, std::pair<Index, Index>{1000, 2300});
  const Matrix a = random_matrix(rows, columns);
  const Matrix x = times(a, random_matrix(rows, 2, 2), true);
  Matrix b = padded(times(a, x), 2300);
  Matrix spoilt = padded(a, rows + 3);
  algebra::least_squares(spoilt, rows, b);
  CHECK(gap(b, x) < 1e-11);
}

TEST_CASE("after a Deadline, algebra gets one piece of work, unless it must finish") {
  const algebra::BlasThreads alone{1};
  const Matrix small = positive_matrix(200);
  Matrix large{1700, 1700};
  const PassedDeadline deadline;
  CHECK(algebra::finishes_in_time([&] { algebra::svd(small); }));
  CHECK_FALSE(algebra::finishes_in_time([&] { algebra::svd(large); }));
  CHECK_FALSE(algebra::finishes_in_time([&] { algebra::largest_eigenpairs(large, 1); }));
  CHECK_FALSE(algebra::finishes_in_time([&] { algebra::orthonormalise(large.data(), 1700, 1700); }));

  Index done = 0;
  const auto work = [&] { algebra::in_pieces(1 << 20, 0x1p20, [&](Extent some) { done += some.count; }); };
  CHECK_FALSE(algebra::finishes_in_time(work));
  CHECK(static_cast<double>(done) * 0x1p20 <= algebra::piece_operations);
  done = 0;
  work();
  CHECK(done == 1 << 20);
}

TEST_CASE("a step that would outlast the Deadline is not begun") {
  const Deadline deadline{1e6};
  const auto step = [](double seconds) {
    return algebra::finishes_in_time([=] { algebra::begin_piece(2 * algebra::piece_operations, seconds); });
  };
  CHECK(step(1e5));
  CHECK_FALSE(step(2e6));
  CHECK(deadline.outcome(Cpu{}) == StopReason::time_limit);
}

TEST_CASE("after a Deadline, a long sum ends with its first tile") {
  const Cpu level{{.threads = 1}};
  Index mapped = 0;
  const auto sum = [&](Index steps_per_row) {
    mapped = 0;
    return detail::sum_in_time(
        level, [&](Index /*row*/) { return static_cast<double>(++mapped > 0); }, Indices{{0, 1000}}, steps_per_row);
  };
  CHECK(sum(1 << 20) == 1000);
  const PassedDeadline deadline;
  CHECK(sum(1) == 1000);
  CHECK_FALSE(sum(1 << 20).has_value());
  CHECK(mapped < 100);
}

}  // namespace
}  // namespace test
