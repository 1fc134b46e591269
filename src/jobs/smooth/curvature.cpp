#include "jobs/smooth/curvature.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "jobs/algebra/dense.hpp"
#include "jobs/smooth/preconditioner.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::smooth {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// One score's rows of a survey.
struct Block {
  MatrixView<const double> x;
  View<const double> ones;
  const double* squares;  ///< only for a diagonal
};

/// A column's part of a block.
struct Column {
  double mean = 0;
  double squares = 0;    ///< about the mean; 0 if that is only rounding
  double magnitude = 0;  ///< the root of the squares about 0, to which the rounding is relative
};

double curvature_of(const Block& block, Detail detail) {
  if (detail == Detail::diagonal) return block.ones[0];
  return std::inner_product(block.ones.begin(), block.ones.end(), block.ones.begin(), 0.0);
}

Column column_of(const Objective& objective, const Block& block, Detail detail, double curvature, Index j,
                 double centre) {
  if (curvature == 0) return {};
  Column column;
  if (detail == Detail::diagonal) {
    column.mean = objective.intercept ? block.x[0][j] / curvature : 0;
    column.squares = block.squares[j] - column.mean * block.x[0][j];
    if (column.squares <= 64 * epsilon * block.squares[j]) column.squares = 0;
  } else {
    for (Index i = 0; objective.intercept && i < block.x.rows(); ++i) column.mean += block.ones[i] * block.x[i][j];
    column.mean /= curvature;
    for (Index i = 0; i < block.x.rows(); ++i)
      column.squares += std::pow(block.x[i][j] - column.mean * block.ones[i], 2);
  }
  const double offset = std::abs(centre + column.mean) + 8 * epsilon / objective.rounding * std::abs(column.mean);
  column.magnitude = std::hypot(std::sqrt(column.squares), std::sqrt(curvature) * offset);
  if (std::sqrt(column.squares) <= objective.rounding * column.magnitude) column.squares = 0;
  return column;
}

/// The inverse of R for which RᵀR = A·Aᵀ + ridges², by Cholesky. Nothing unless that is well conditioned.
std::optional<algebra::Matrix> inverse_root(const algebra::Matrix& a, const std::vector<double>& ridges) {
  constexpr double least_singular_value = 1e-4;
  const Index d = a.rows();
  algebra::Matrix r{d, d};
  algebra::Matrix inverse{d, d};
  for (Index j = 0; j < d; ++j) {
    r(j, j) = ridges[j] * ridges[j];
    inverse(j, j) = 1;
  }
  algebra::add_outer_products(a.data(), d, a.columns(), r.data());
  if (!algebra::cholesky(r)) return {};
  algebra::triangular_solve(r, inverse);
  if (!(algebra::norm(inverse.data(), d * d) * least_singular_value < 1)) return {};
  return inverse;
}

/// For the same matrix, however near to singular: a column for each direction in which it is more than rounding, such
/// that their outer products sum to its inverse there.
algebra::Matrix pseudo_inverse_root(const algebra::Matrix& a, const std::vector<double>& ridges, double rounding) {
  const Index d = a.rows();
  algebra::Matrix r{d, d};
  algebra::Matrix tall{a.columns(), d};
  for (Index j = 0; j < d; ++j) {
    r(j, j) = ridges[j];
    for (Index i = 0; i < tall.rows(); ++i) tall(i, j) = a(j, i);
  }
  algebra::stack_qr(r.data(), d, tall.data(), tall.rows(), 0);
  const algebra::Svd svd = algebra::svd(std::move(r));
  Index rank = 0;
  while (rank < d && svd.values[rank] > 2 * rounding + 16 * epsilon * svd.values[0]) ++rank;
  algebra::Matrix root{d, rank};
  for (Index i = 0; i < rank; ++i) {
    for (Index j = 0; j < d; ++j) root(j, i) = svd.v_transposed(i, j) / svd.values[i];
  }
  return root;
}

/// Writes B, for which BᵀB inverts the mean Hessian where it is more than rounding, and returns its rank.
Index factor(const Objective& objective, const Block& block, const std::vector<Column>& columns, double weight,
             MatrixView<double> b) {
  const Index d = b.rows();
  const double ridge = std::sqrt(objective.l2 * weight);
  std::vector<double> scales(d);
  std::vector<double> ridges(d);
  for (Index j = 0; j < d; ++j) {
    const bool varies = columns[j].squares > 0;
    scales[j] = varies || ridge > 0 ? 1 / std::hypot(varies ? columns[j].magnitude : 0, ridge) : 0;
    ridges[j] = ridge * scales[j];
  }
  algebra::Matrix sketch{d, block.x.rows()};
  for (Index i = 0; i < block.x.rows(); ++i) {
    for (Index j = 0; j < d; ++j)
      sketch(j, i) = columns[j].squares > 0 ? (block.x[i][j] - columns[j].mean * block.ones[i]) * scales[j] : 0;
  }
  std::optional<algebra::Matrix> root = inverse_root(sketch, ridges);
  if (!root) root = pseudo_inverse_root(sketch, ridges, objective.rounding);
  for (Index i = 0; i < root->columns(); ++i) {
    for (Index j = 0; j < d; ++j) b[i][j] = (*root)(j, i) * scales[j] * std::sqrt(weight);
  }
  return root->columns();
}

/// Fills in the scaling, variances and rank of score `t`, from the mean of so many blocks.
void invert_block(const Objective& objective, const Point& point, const Probe& probe, const Survey& sums, Index t,
                  Index pooled, NewtonStep& newton) {
  const Index d = point.columns();
  const Extent rows{t * probe.block_rows(d), pooled * probe.block_rows(d)};
  const double weight = static_cast<double>(pooled) * sums.weight();
  const Block block{{sums.features.data() + rows.first * d, rows.count, d},
                    {sums.ones.data() + rows.first, rows.count},
                    sums.squares.empty() ? nullptr : sums.squares.data() + t * d};
  const double curvature = curvature_of(block, probe.detail);
  Scaling& scaling = newton.scaling;
  std::vector<Column> columns;
  Index rank = 0;
  for (Index j = 0; j < d; ++j) {
    const Column& column =
        columns.emplace_back(column_of(objective, block, probe.detail, curvature, j, point.centre[j]));
    const double second = column.squares / weight + objective.l2;
    scaling.means[t * d + j] = column.mean;
    scaling.diagonal[t * d + j] = std::isnormal(second) ? 1 / second : 0;
    newton.variances[t * d + j] = curvature > 0 ? column.squares / curvature : HUGE_VAL;
    rank += second > 0 ? 1 : 0;
  }
  if (probe.detail == Detail::sketch)
    rank = factor(objective, block, columns, weight, {scaling.factors.data() + t * d * d, d, d});
  const bool has_intercept = objective.intercept && std::isnormal(curvature / weight);
  if (objective.loss == Loss::logistic && has_intercept) scaling.diagonal[point.scores() * d + t] = weight / curvature;
  newton.rank += pooled * (rank + (has_intercept ? 1 : 0));
}

}  // namespace

Detail detail_for(const Point& point, Loss loss) {
  const double work =
      std::pow(static_cast<double>(point.columns()), 3) * static_cast<double>(blocks_of(loss, point.scores()));
  return work <= 0x1p24 && point.scores() * point.columns() <= 4096 ? Detail::sketch : Detail::diagonal;
}

Scaling Scaling::for_point(const Point& point, Loss loss) {
  const Index d = point.columns();
  const Index factors = detail_for(point, loss) == Detail::sketch ? blocks_of(loss, point.scores()) * d * d : 0;
  return {std::vector<double>(point.values.size()), std::vector<double>(point.scores() * d),
          std::vector<double>(factors)};
}

std::vector<double> Scaling::times(const std::vector<double>& values) const {
  const Index size = std::ssize(values);
  const Index scores = size - std::ssize(means);
  const Index d = std::ssize(means) / scores;
  std::vector<double> product(size);
  std::vector<double> halfway(factors.empty() ? 0 : means.size());
  HostTeam team;
  const Preconditioner inverse{{diagonal.data(), size},
                               {means.data(), scores, d},
                               {factors.data(), std::ssize(factors) / d, d},
                               {product.data(), size},
                               {halfway.data(), std::ssize(halfway)}};
  inverse.times(team, {values.data(), size});
  return product;
}

NewtonStep newton_step(const Objective& objective, const Point& point, const Probe& probe, const Survey& sums) {
  const Index d = point.columns();
  const Index scores = point.scores();
  const Index size = std::ssize(point.values);
  NewtonStep newton{Scaling::for_point(point, objective.loss), std::vector<double>(scores * d, HUGE_VAL)};
  Scaling& scaling = newton.scaling;
  const Index blocks = blocks_of(objective.loss, scores);
  // Under one scaling for all classes, a search never moves their scores together, where only the penalty bends.
  const Index pooled = probe.raises_sample ? blocks : 1;
  const Index inverted = blocks / pooled;
  for (Index t = 0; t < inverted; ++t) invert_block(objective, point, probe, sums, t, pooled, newton);
  for (Index i = inverted * d; i < scores * d; ++i) {
    scaling.diagonal[i] = scaling.diagonal[i % d];
    scaling.means[i] = scaling.means[i % d];
  }
  for (Index t = inverted; t < blocks; ++t) {
    scaling.diagonal[scores * d + t] = scaling.diagonal[scores * d];
    std::copy_n(scaling.factors.begin(), d * d, scaling.factors.begin() + t * d * d);
  }

  std::vector<double>& descent = newton.descent = std::vector<double>(size);
  for (Index i = 0; i < size; ++i)
    descent[i] = -sums.gradient[i] / sums.weight() - (i < scores * d ? objective.l2 * point.values[i] : 0);
  newton.step = scaling.times(descent);
  newton.fall = std::abs(std::inner_product(descent.begin(), descent.end(), newton.step.begin(), 0.0)) / 2;
  // A squared loss's intercepts follow from the means in the end, so what they lack is no part of the fall.
  for (Index i = scores * d; objective.loss == Loss::squared && objective.intercept && i < size; ++i)
    newton.step[i] += descent[i];
  return newton;
}

}  // namespace metamr::smooth
