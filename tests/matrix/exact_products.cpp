#include "matrix/exact_products.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace test {
namespace {

using metamr::detail::ScoreKind;

template <class S>
using Exact = std::conditional_t<std::is_same_v<S, float>, double, long double>;

template <class S>
struct Terms {
  Exact<S> sum = 0;
  Exact<S> size = 0;

  void add(Exact<S> term) {
    sum += term;
    size += std::abs(term);
  }

  void compare(double& worst, Exact<S> found) const {
    const auto error = static_cast<double>(found == sum ? 0 : std::abs(found - sum) / size);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
};

double column_scale(const TrialShape& shape, Index c) {
  return shape.values == Values::scaled_columns ? std::pow(10.0, c * 5 % 13 - 6) : 1;
}

double place(const TrialShape& shape, double value, Index row, Index c) {
  if (shape.values == Values::shifted) return value + 1e4;
  if (shape.values == Values::timestamps) return value + (c % 3 < 2 ? 1e6 : 0);
  if (shape.values == Values::two_groups) return value + (row % 2 == 0 ? 0 : 3000);
  if (shape.values == Values::tight_groups) return value / 1e3 + metamr::random_uniform(9, row % shape.k * shape.d + c);
  return value;
}

void shape_rows(Table<double>& table, const TrialShape& shape, bool has_float_rows) {
  for (Index c = 0; c < shape.d; ++c) {
    const double scale = column_scale(shape, c);
    for (Index i = 0; i < table.rows; ++i) {
      double& x = table.at(i, shape.margin + c);
      if (shape.values == Values::rare_giants && (i * 31 + c) % 397 == 96) x *= 1e12;
      if (shape.values == Values::dwarf_rows && i % 5 != 0 && i * 7 % (shape.k + 1) == 1) x *= 1e-14;
      if (shape.values == Values::dwarf_factors && c == 0 && i % 3 == 0) x = 0;
      const bool is_lacking =
          shape.values == Values::timestamps && c % 3 < 2 ? i % 50 == 9 && c % 3 == 1 : (i + c) % 3 == 0;
      x = shape.is_sparse && is_lacking ? 0 : place(shape, x * scale, i, c);
      if (has_float_rows) x = static_cast<float>(x);
    }
  }
}

template <class S>
void shape_model(std::vector<S>& matrix, std::vector<S>& scales, const TrialShape& shape, ScoreKind kind) {
  for (Index c = 0; c < shape.d; ++c) {
    const double scale = column_scale(shape, c);
    for (Index j = 0; j < shape.k; ++j) {
      S& value = matrix[j * shape.d + c];
      value = static_cast<S>(kind == ScoreKind::dots ? value / scale : place(shape, value * scale, j, c));
      if (shape.values == Values::dwarf_factors && c > 0 && j % 3 == 1) value *= static_cast<S>(1e-14);
      if (!scales.empty()) scales[j * shape.d + c] /= static_cast<S>(scale * scale);
    }
  }
}

}  // namespace

template <class S>
ExactProducts<S>::ExactProducts(const TrialShape& trial_shape, Kind score_kind, bool has_float_rows)
    : shape(trial_shape),
      kind(score_kind),
      x(Table<double>::random(shape.rows, shape.d + shape.margin)),
      matrix(random_values<S>(shape.k * shape.d, 5)),
      bias(random_values<S>(kind == Kind::dots ? shape.k : 0, 6)),
      scales(random_values<S>(kind == Kind::scaled_distances ? shape.k * shape.d : 0, 7)),
      weights(random_values<S>(shape.rows * shape.k, 8)) {
  if (shape.values >= Values::dwarf_rows) std::ranges::fill(bias, 0);
  for (S& scale : scales) scale = 1 + scale / 2;
  if (shape.values == Values::tiny_weights) {
    for (Index i = 0; i < std::ssize(weights); ++i) {
      weights[i] = static_cast<S>(std::pow(1e-30, i % shape.k % 2 == 0 ? std::abs(weights[i]) : 1 - weights[i] / 8.0));
    }
  }
  shape_rows(x, shape, has_float_rows);
  shape_model(matrix, scales, shape, kind);
  if (shape.about == About::one_origin) origin.assign(matrix.begin(), matrix.begin() + shape.d);
  if (shape.about == About::one_origin && kind == Kind::dots) {
    for (Index c = 0; c < shape.d; ++c)
      origin[c] = static_cast<S>(place(shape, matrix[c] * column_scale(shape, c), 0, c));
  }
}

template <class S>
double ExactProducts<S>::score_error(MatrixView<const S> found, const std::function<Index(Index)>& index_at) const {
  const Index d = shape.d;
  double worst = 0;
  for (Index position = 0; position < found.rows(); ++position) {
    const Index i = index_at(position);
    for (Index j = 0; j < found.columns(); ++j) {
      Terms<S> terms;
      if (kind == Kind::dots) terms.add(bias[j]);
      for (Index c = 0; c < d; ++c) {
        const Exact<S> value = x.at(i, shape.margin + c);
        const Exact<S> own = matrix[j * d + c];
        terms.add(kind == Kind::dots ? (value - (origin.empty() ? 0 : origin[c])) * own
                                     : (value - own) * (value - own) * (scales.empty() ? 1 : scales[j * d + c]));
      }
      terms.compare(worst, found[position][j]);
    }
  }
  return worst;
}

template <class S>
double ExactProducts<S>::total_error(const FoundTotals<S>& found) const {
  const Index k = shape.k;
  const Index d = shape.d;
  const auto weight = [&](Index i, Index j) -> Exact<S> {
    const Index key = emitted_key(shape.emits, i, k);
    return key < 0 || key == j ? weights[i * k + j] : 0;
  };
  double worst = 0;
  for (Index j = 0; j < k; ++j) {
    const S* const about = shape.about == About::own_origins ? &matrix[j * d] : origin.data();
    Terms<S> sum;
    std::vector<Terms<S>> rows(d);
    std::vector<Terms<S>> squares(found.squares.rows() > 0 ? d : 0);
    std::vector<Terms<S>> products(found.products.rows() > 0 && shape.values != Values::tiny_weights ? k : 0);
    for (Index i = 0; i < shape.rows; ++i) {
      const Exact<S> r = weight(i, j);
      if (r == 0) continue;
      sum.add(r);
      for (Index c = 0; c < d; ++c) {
        const Exact<S> value = Exact<S>{x.at(i, shape.margin + c)} - (shape.about == About::zero ? 0 : about[c]);
        rows[c].add(r * value);
        if (!squares.empty()) squares[c].add(r * value * value);
      }
      for (Index l = 0; l < std::ssize(products); ++l) products[l].add(r * weight(i, l));
    }
    sum.compare(worst, found.sums[j]);
    for (Index c = 0; c < d; ++c) rows[c].compare(worst, found.rows[j][c]);
    for (Index c = 0; c < std::ssize(squares); ++c) squares[c].compare(worst, found.squares[j][c]);
    for (Index l = 0; l < std::ssize(products); ++l) products[l].compare(worst, found.products[j][l]);
  }
  return worst;
}

template struct ExactProducts<float>;
template struct ExactProducts<double>;

}  // namespace test
