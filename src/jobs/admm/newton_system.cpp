#include "jobs/admm/newton_system.hpp"

#include <cmath>

#include "jobs/linear/gram_root.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::admm {
namespace {

/// Of the diagonal. Without it, rounding would steer the step where columns are alike.
constexpr double damping = 1e-24;

}  // namespace

bool NewtonSystem::factor(const WeightedGramPass& pass, const std::vector<double>& diagonal) {
  const Index size = std::ssize(diagonal);
  r_ = {0, 0};
  plain_.reset();
  algebra::Matrix gram{0, 0};
  bool is_exact = false;
  pass(nullptr, [&](MatrixView<const double> table) {
    if (level_.rank() != 0) return;
    is_exact = factor_sum(table, diagonal);
    if (is_exact) return;
    plain_.reset();
    gram = linear::gram_on_host(level_, table, size);
  });
  broadcast(level_, is_exact);
  if (is_exact) return true;
  const auto second_gram = [&](const double* root) {
    algebra::Matrix second{0, 0};
    pass(root, [&](MatrixView<const double> table) { second = linear::gram_on_host(level_, table, size); });
    return second;
  };
  const algebra::BlasThreads blas{size <= linear::small_matrix ? 1 : level_.threads()};
  std::optional<linear::GramRoot> root = linear::refined_root(level_, gram, second_gram);
  if (!root) return false;
  r_ = std::move(root->r);
  if (level_.rank() == 0) stack_diagonal(diagonal);
  return true;
}

// Returns whether the sum is so well conditioned that its rounding hides no direction.
bool NewtonSystem::factor_sum(MatrixView<const double> table, const std::vector<double>& diagonal) {
  constexpr double least_eigenvalue = 1e-12;
  const Index size = std::ssize(diagonal);
  const linear::PlacedGram gram{level_.local(), table, size};
  squares_ = gram.diagonal();
  scales_.resize(size);
  for (Index j = 0; j < size; ++j)
    scales_[j] = std::isnormal(squares_[j] + diagonal[j]) ? 1 / std::sqrt(squares_[j] + diagonal[j]) : 0;
  plain_ = gram.factoriser();
  return plain_->factor(std::vector<double>(size), scales_, diagonal) &&
         plain_->smallest_eigenvalue(size) >= least_eigenvalue;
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
    plain_ ? plain_->solve(scaled) : algebra::cholesky_solve(r_, scaled);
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
