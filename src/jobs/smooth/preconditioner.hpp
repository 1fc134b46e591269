#pragma once

#include "metamr/job/team_rows.hpp"

namespace metamr::smooth {

/// The row that holds each block of `v` times its square matrix, or times the transpose. An element is one lane's work,
/// so that a GPU's team need not meet for each.
struct BlockProducts {
  using value_type = double;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  MatrixView<const double> matrices;  ///< one above the other, without gaps; a single one serves all blocks
  View<const double> v;
  bool transposes;

  METAMR_INLINE Index size() const { return v.size(); }
  METAMR_INLINE bool has_length(Index length) const { return length == size(); }
  METAMR_INLINE BlockProducts copy() const { return *this; }

  METAMR_HD double operator[](Index place) const {
    const Index d = matrices.columns();
    const Index own = place % d;
    const Index step = transposes ? d : 1;
    const double* const cells = matrices[matrices.rows() > d ? place - own : 0].data() + (transposes ? own : own * d);
    const double* const block = v.data() + (place - own);
    constexpr int chains = 4;
    Pack<double, chains> sums{};
    Index i = 0;
    for (; i + chains <= d; i += chains) {
      METAMR_UNROLL
      for (int c = 0; c < chains; ++c) sums[c] += cells[(i + c) * step] * block[i + c];
    }
    for (; i < d; ++i) sums[0] += cells[i * step] * block[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

/// The row of a matrix's column means.
struct ColumnMeans {
  using value_type = double;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  MatrixView<const double> matrix;

  METAMR_INLINE Index size() const { return matrix.columns(); }
  METAMR_INLINE bool has_length(Index length) const { return length == size(); }
  METAMR_INLINE ColumnMeans copy() const { return *this; }

  METAMR_HD double operator[](Index column) const {
    double sum = 0;
    for (Index i = 0; i < matrix.rows(); ++i) sum += matrix[i][column];
    return sum / static_cast<double>(matrix.rows());
  }
};

/// The row of a product's cells. Each is one lane's work.
struct ProductCells {
  using value_type = double;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  MatrixView<const double> left;
  MatrixView<const double> right;

  METAMR_INLINE Index size() const { return left.rows() * right.columns(); }
  METAMR_INLINE bool has_length(Index length) const { return length == size(); }
  METAMR_INLINE ProductCells copy() const { return *this; }

  METAMR_HD double operator[](Index place) const {
    const Index row = place / right.columns();
    const double* const factors = left[row].data();
    const double* const cells = right.data() + (place - row * right.columns());
    double sum = 0;
    for (Index i = 0; i < right.rows(); ++i) sum += factors[i] * cells[i * right.stride()];
    return sum;
  }
};

/// A guess of the inverse Hessian at a point that holds the coefficients of some scores, and then perhaps their
/// intercepts. It has a block for each score.
struct Preconditioner {
  View<const double> diagonal;  ///< 0 holds a coordinate where it is
  /// Each score's column means, in the coordinates of the point. A block acts on columns that are centred by them.
  MatrixView<const double> means{};
  /// Square matrices B, one for each score or one for all. BᵀB takes the place of the coefficients' diagonal.
  MatrixView<const double> factors{};
  View<double> product{};  ///< room for a point; needed unless it is only a diagonal
  View<double> halfway{};  ///< room for the coefficients; needed with factors or directions
  /// With factors: 1 for each column whose steps must sum to 0 over the scores, and else 0. It may be empty.
  View<const double> balanced{};
  /// Only without means and factors, and with intercepts. Rows A, orthogonal under the diagonal D, which make each
  /// score's block D − D·Aᵀ·A·D. See `leading_directions`.
  MatrixView<const double> directions{};

  template <class AnyTeam>
  METAMR_INLINE void multiply(AnyTeam& team, double scale, View<double> v) const {
    is_diagonal() ? team.assign(v, scale * diagonal * v) : team.assign(v, scale * times(team, v));
  }

  template <class AnyTeam>
  METAMR_INLINE double squared_length(AnyTeam& team, View<const double> v) const {
    if (means.rows() > 0 || factors.rows() > 0) return team.sum(v * times(team, v));
    const double whole = team.sum(diagonal * square(v));
    if (directions.rows() == 0) return whole;
    const MatrixView<const double> along = along_directions(team, v);
    return whole - team.sum(square(View{along.data(), along.rows() * along.columns()}));
  }

  METAMR_INLINE bool is_diagonal() const { return means.rows() == 0 && factors.rows() == 0 && directions.rows() == 0; }

  /// Leaves the result in `product`, and returns that.
  template <class AnyTeam>
  METAMR_HD View<const double> times(AnyTeam& team, View<const double> v) const {
    if (directions.rows() > 0) return shrink_directions(team, v);
    const bool has_means = means.rows() > 0;
    const Index d = has_means ? means.columns() : factors.columns();
    const Shape shape{has_means ? means.rows() : v.size() / d, d};
    const Extent all{0, shape.cells()};
    const View<double> coefficients = product.slice(all);
    team.assign(product, v);
    if (has_means) {
      for_each_row(team, shape, [&](AnyTeam& part, Index t) {
        part.assign(product.slice({t * d, d}), v.slice({t * d, d}) - v[all.count + t] * means[t]);
      });
    }
    if (factors.rows() > 0) {
      if (!balanced.empty()) remove_common_part(team, shape);
      team.assign(halfway, BlockProducts{factors, coefficients, false});
      team.assign(coefficients, BlockProducts{factors, halfway, true});
      if (!balanced.empty()) remove_common_part(team, shape);
    } else {
      team.assign(coefficients, diagonal.slice(all) * coefficients);
    }
    if (has_means) {
      for_each_row(team, shape, [&](AnyTeam& part, Index t) {
        const double shift = part.sum(means[t] * product.slice({t * d, d}));
        part.once([&] { product[all.count + t] = diagonal[all.count + t] * v[all.count + t] - shift; });
      });
    }
    return product;
  }

 private:
  /// A·D·v, with a row for each score. It also leaves D·v in `product`.
  template <class AnyTeam>
  METAMR_INLINE MatrixView<const double> along_directions(AnyTeam& team, View<const double> v) const {
    const Index d = directions.columns();
    const Index count = directions.rows();
    const Index scores = v.size() / (d + 1);
    team.assign(product, diagonal * v);
    for_each_row(team, {scores * count, d}, [&](AnyTeam& part, Index i) {
      const double along = part.sum(directions[i % count] * product.slice({i / count * d, d}));
      part.once([&] { halfway[i] = along; });
    });
    return {halfway.data(), scores, count};
  }

  template <class AnyTeam>
  METAMR_INLINE View<const double> shrink_directions(AnyTeam& team, View<const double> v) const {
    const ProductCells excess{along_directions(team, v), directions};
    const Extent all{0, excess.size()};
    team.assign(product.slice(all), product.slice(all) - diagonal.slice(all) * excess);
    return product;
  }

  template <class AnyTeam>
  METAMR_INLINE void remove_common_part(AnyTeam& team, Shape shape) const {
    const Index d = shape.width;
    const View<double> common = halfway.slice({0, d});
    team.assign(common, balanced * ColumnMeans{{product.data(), shape.keys, d}});
    for_each_row(team, shape, [&](AnyTeam& part, Index t) {
      part.assign(product.slice({t * d, d}), product.slice({t * d, d}) - common);
    });
  }
};

}  // namespace metamr::smooth
