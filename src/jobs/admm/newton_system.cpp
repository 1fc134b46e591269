#include "jobs/admm/newton_system.hpp"

#include <cmath>

#include "jobs/linear/direct.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::admm {
namespace {

/// Of the diagonal. Without it, rounding would steer the step where columns are alike.
constexpr double damping = 1e-24;

}  // namespace

bool NewtonSystem::factor(const linear::GramPass& pass, const std::vector<double>& diagonal) {
  r_ = {0, 0};
  const algebra::Matrix gram = pass(nullptr);
  const algebra::BlasThreads blas{gram.rows() <= linear::small_matrix ? 1 : level_.threads()};
  bool is_exact = level_.rank() == 0 && factor_sum(gram, diagonal);
  broadcast(level_, is_exact);
  if (is_exact) return true;
  r_ = {0, 0};
  std::optional<linear::GramRoot> root = linear::refined_root(level_, gram, pass);
  if (!root) return false;
  r_ = std::move(root->r);
  if (level_.rank() == 0) stack_diagonal(diagonal);
  return true;
}

// Returns whether the sum is so well conditioned that its rounding hides no direction.
bool NewtonSystem::factor_sum(const algebra::Matrix& gram, const std::vector<double>& diagonal) {
  constexpr double least_singular_value = 1e-6;
  const Index size = gram.rows();
  squares_.resize(size);
  scales_.resize(size);
  r_ = {size, size};
  for (Index j = 0; j < size; ++j) {
    squares_[j] = gram(j, j);
    scales_[j] = std::isnormal(gram(j, j) + diagonal[j]) ? 1 / std::sqrt(gram(j, j) + diagonal[j]) : 0;
    for (Index i = 0; i < j; ++i) r_(i, j) = gram(i, j) * scales_[i] * scales_[j];
    r_(j, j) = 1;
  }
  if (!algebra::cholesky(r_)) return false;
  const std::optional<algebra::SingularPairs> smallest = algebra::smallest_singular_pairs(r_, 1);
  return smallest && smallest->values.front() >= least_singular_value;
}

void NewtonSystem::stack_diagonal(const std::vector<double>& diagonal) {
  const Index size = r_.rows();
  algebra::Matrix roots{size, size};
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i <= j; ++i) r_(i, j) *= scales_[j];
    roots(j, j) = std::sqrt(diagonal[j] * scales_[j] * scales_[j] + damping);
  }
  algebra::stack_qr(r_.data(), size, roots.data(), size, size);
}

std::vector<double> NewtonSystem::solve(std::vector<double> b) const {
  const Index size = std::ssize(b);
  if (level_.rank() == 0) {
    const algebra::BlasThreads blas{1};
    algebra::Matrix scaled{size, 1};
    for (Index j = 0; j < size; ++j) scaled(j, 0) = b[j] * scales_[j];
    algebra::cholesky_solve(r_, scaled);
    for (Index j = 0; j < size; ++j) b[j] = scaled(j, 0) * scales_[j];
  }
  broadcast_bytes(level_, b.data(), size * Index{sizeof(double)});
  return b;
}

std::vector<double> NewtonSystem::squares() const {
  std::vector<double> squares = squares_;
  broadcast(level_, squares);
  return squares;
}

}  // namespace metamr::admm
