#include "jobs/soft/mixture.hpp"

#include <algorithm>
#include <optional>

#include "jobs/algebra/dense.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::soft {
namespace {

/// The Cholesky factor, if every pivot keeps this share of its variance.
std::optional<algebra::Matrix> root_of(View<const double> covariance, Index d, double kept_share) {
  algebra::Matrix root{d, d};
  std::ranges::copy(covariance, root.data());
  if (!algebra::cholesky(root)) return {};
  for (Index c = 0; c < d; ++c) {
    if (root(c, c) * root(c, c) < kept_share * covariance[c * (d + 1)]) return {};
  }
  return root;
}

/// Writes the inverse of the factor, and returns the log-determinant, or NaN.
double invert_root(View<double> covariance, View<double> factor, Index d, bool widens) {
  std::optional<algebra::Matrix> root = root_of(covariance, d, widens ? least_pivot : 0);
  for (const double widening : {1e-9, 1e-6, 1e-3}) {
    if (root || !widens) break;
    for (Index c = 0; c < d; ++c) covariance[c * (d + 1)] *= 1 + widening;
    root = root_of(covariance, d, 0);
  }
  if (!root) return NAN;
  algebra::Matrix inverse{d, d};
  double log_determinant = 0;
  for (Index c = 0; c < d; ++c) {
    inverse(c, c) = 1;
    log_determinant += 2 * std::log((*root)(c, c));
  }
  if (std::isfinite(log_determinant)) algebra::triangular_solve(*root, inverse);
  std::copy_n(inverse.data(), d * d, factor.data());
  return log_determinant;
}

}  // namespace

void Mixture::assign(const Mixture& other) {
  const Level& mover = home.space() == Space::device ? home : other.home;
  const auto copy = [&](Buffer<double>& to, const Buffer<double>& from) {
    mover.backend().copy(to.data(), from.data(), to.bytes());
  };
  copy(weights, other.weights);
  copy(log_peaks, other.log_peaks);
  copy(origins.storage(), other.origins.storage());
  copy(centers.storage(), other.centers.storage());
  copy(covariances.storage(), other.covariances.storage());
  copy(factors.storage(), other.factors.storage());
  mover.fence();
}

void derive(Mixture& mixture, bool widens) {
  if (mixture.home.space() == Space::device) {
    Mixture copy{Cpu{{.threads = 1}}, mixture};
    derive(copy, widens);
    return mixture.assign(copy);
  }
  const MixtureShape& shape = mixture.shape;
  const auto model = mixture.view();
  const Index d = shape.columns;
  for (Index j = 0; j < shape.k; ++j) {
    double log_determinant = 0;
    if (shape.covariance == Covariance::diagonal) {
      for (Index c = 0; c < d; ++c) {
        model.factors[j][c] = 1 / model.covariances[j][c];
        log_determinant += std::log(model.covariances[j][c]);
      }
    } else {
      log_determinant = invert_root(model.covariances[j], model.factors[j], d, widens);
    }
    if (!std::isfinite(log_determinant)) {
      detail::fail("the covariance of component ", j, " is singular; raise the variance floor, or lower k");
    }
    model.log_peaks[j] = shape.log_peak(model.weights[j], log_determinant);
  }
}

}  // namespace metamr::soft
