#include <cmath>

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

}  // namespace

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
