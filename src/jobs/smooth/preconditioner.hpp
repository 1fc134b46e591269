#pragma once

#include "metamr/core/expression.hpp"

namespace metamr::smooth {

/// A guess of the inverse Hessian at a point that holds the coefficients of some scores, and then perhaps their
/// intercepts. It has a block for each score.
struct Preconditioner {
  View<const double> diagonal;  ///< 0 holds a coordinate where it is
  /// Each score's column means, in the coordinates of the point. A block acts on columns that are centred by them.
  MatrixView<const double> means{};
  /// Square matrices B, one for each score or one for all. BᵀB takes the place of the coefficients' diagonal.
  MatrixView<const double> factors{};
  View<double> product{};  ///< room for a point; needed with means or factors

  template <class AnyTeam>
  METAMR_INLINE void multiply(AnyTeam& team, double scale, View<double> v) const {
    is_diagonal() ? team.assign(v, scale * diagonal * v) : team.assign(v, scale * times(team, v));
  }

  template <class AnyTeam>
  METAMR_INLINE double squared_length(AnyTeam& team, View<const double> v) const {
    return is_diagonal() ? team.sum(diagonal * square(v)) : team.sum(v * times(team, v));
  }

  METAMR_INLINE bool is_diagonal() const { return means.rows() == 0 && factors.rows() == 0; }

  /// Leaves the result in `product`, and returns that.
  template <class AnyTeam>
  METAMR_HD View<const double> times(AnyTeam& team, View<const double> v) const {
    team.assign(product, diagonal * v);
    const Index d = means.rows() > 0 ? means.columns() : factors.columns();
    const Index scores = means.rows() > 0 ? means.rows() : v.size() / d;
    for (Index t = 0; t < scores; ++t) {
      const Extent own{t * d, d};
      const View<double> out = product.slice(own);
      const double slope = means.rows() > 0 ? v[scores * d + t] : 0;
      const auto centred = v.slice(own) - slope * (means.rows() > 0 ? means[t] : v.slice(own));
      team.assign(out, (factors.rows() > 0 ? 0 : 1) * diagonal.slice(own) * centred);
      for (Index i = 0; factors.rows() > 0 && i < d; ++i) {
        const View<const double> row = factors[(t * d + i) % factors.rows()];
        team.assign(out, out + team.sum(row * centred) * row);
      }
      if (means.rows() == 0) continue;
      const double shift = team.sum(means[t] * out);
      team.once([&] { product[scores * d + t] -= shift; });
    }
    return product;
  }
};

}  // namespace metamr::smooth
