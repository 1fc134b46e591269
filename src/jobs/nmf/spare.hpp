#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/nmf/exact.hpp"
#include "jobs/nmf/review.hpp"
#include "metamr/core/collectives.hpp"

// A component that is zeros, or that repeats others, has no gradient: no sweep would ever put it to use.

namespace metamr::nmf {

/// The cosines between the vectors of a Gram matrix, above this diagonal.
inline algebra::Matrix cosines_of(MatrixView<const double> gram, double diagonal) {
  algebra::Matrix cosines{gram.rows(), gram.rows()};
  for (Index j = 0; j < gram.rows(); ++j) {
    for (Index l = 0; l < j; ++l) {
      cosines(l, j) = gram[j][l] > 0 ? gram[j][l] / (std::sqrt(gram[j][j]) * std::sqrt(gram[l][l])) : 0;
    }
    cosines(j, j) = diagonal;
  }
  return cosines;
}

/// For each vector, the share of its squared length that lies outside the span of the others.
inline std::vector<double> own_shares(MatrixView<const double> gram) {
  constexpr double ridge = 1e-10;
  const Index k = gram.rows();
  algebra::Matrix root = cosines_of(gram, 1 + ridge);
  algebra::Matrix inverse{k, k};
  for (Index j = 0; j < k; ++j) inverse(j, j) = 1;
  std::vector<double> shares(k, 1);
  if (!algebra::cholesky(root)) return shares;
  algebra::cholesky_solve(root, inverse);
  for (Index j = 0; j < k; ++j) shares[j] = 1 / inverse(j, j);
  return shares;
}

/// The component that the others could best stand in for, and the squared error that this would add.
inline Indexed<double> least_needed(MatrixView<const double> w_gram, MatrixView<const double> h_gram) {
  const std::vector<double> of_w = own_shares(w_gram);
  const std::vector<double> of_h = own_shares(h_gram);
  Indexed<double> least{HUGE_VAL, 0};
  for (Index j = 0; j < w_gram.rows(); ++j) {
    const double loss = w_gram[j][j] * h_gram[j][j] * std::min(of_w[j], of_h[j]);
    if (loss < least.value) least = {loss, j};
  }
  return least;
}

/// Collective. The components with a spare one moved to the column of the largest error, where it has this `size`.
/// Nothing if all are needed. `error` is the squared error of the fit.
inline std::optional<Components> with_spare_moved(const Level& level, const Problem& problem, Components components,
                                                  const Sums& of_w, const std::vector<double>& h_gram, double error,
                                                  double size) {
  constexpr double spare_share = 1e-3;  // of that column's error
  const Index k = problem.k;
  const Index d = of_w.cross.columns();
  const algebra::BlasThreads blas{1};
  Indexed<double> spare = level.rank() == 0 ? least_needed(of_w.gram, {h_gram.data(), k, k}) : Indexed<double>{};
  broadcast(level, spare);
  bool may_pay = error > least_share * problem.data.squares && spare.value <= spare_share * error;
  broadcast(level, may_pay);
  if (!may_pay) return {};

  const std::vector<double> errors = errors_of_columns(of_w, components.h, squares_of_columns(level, problem.rows));
  const auto largest = std::ranges::max_element(errors);
  Indexed<double> worst{*largest, largest - errors.begin()};
  broadcast(level, worst);
  if (spare.value > spare_share * worst.value) return {};
  std::fill_n(&components.h[spare.index * d], d, 0.0);
  components.h[spare.index * d + worst.index] = size;
  components.scales[spare.index] = components.scales[k + spare.index] = 1;
  return components;
}

}  // namespace metamr::nmf
