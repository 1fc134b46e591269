#pragma once

#include <algorithm>
#include <cmath>

#include "jobs/algebra/device.hpp"
#include "jobs/grid/softmax_pass.hpp"
#include "metamr/core/job.hpp"

namespace metamr::grid {

/// The logarithm of a sum of exponentials.
struct LogSum {
  using value_type = double;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE double identity() const { return -HUGE_VAL; }

  METAMR_INLINE double operator()(double a, double b) const {
    const double top = Max<double>{}(a, b);
    return top == -HUGE_VAL ? top : top + std::log1p(std::exp(-std::fabs(a - b)));
  }
};

/// Writes the features less their centre, and a last one of 1.
template <class T>
struct Centre {
  MatrixView<const T> x;
  View<const double> centre;
  double* to;

  METAMR_INLINE void operator()(Index i) const {
    const Index column = i % (x.columns() + 1);
    to[i] = column < x.columns() ? x[i / (x.columns() + 1)][column] - centre[column] : 1;
  }
};

struct SumOwnScores {
  MatrixView<double> scores;
  double* log_sums;

  METAMR_HD void operator()(Index row) const {
    double top = -HUGE_VAL;
    double sum = 0;
    for (const double score : scores[row]) top = Max<double>{}(top, score);
    for (const double score : scores[row]) sum += std::exp(score - top);
    log_sums[row] = top + std::log(sum);
  }
};

/// -1 unless the targets are one-hot.
template <class T>
METAMR_INLINE double place_of_one(View<const T> targets) {
  Index place = -1;
  for (Index c = 0; c < targets.size(); ++c) {
    if (targets[c] == 0) continue;
    if (targets[c] != 1 || place >= 0) return -1;
    place = c;
  }
  return static_cast<double>(place);
}

/// Into a Sum and a Min: the loss of the rows of this rank's classes, and the index of a row that is of no class.
/// It replaces the scores with the loss's slopes.
struct TakeSlopes {
  MatrixView<double> scores;
  const double* log_sums;
  Extent classes;
  Index all_classes;
  Index first_position;

  template <class T>
  METAMR_HD Tuple<double, Index> operator()(const Row<T>& row) const {
    const View<double> own = scores[row.position - first_position];
    const double log_sum = log_sums[row.position - first_position];
    const double number = row.targets.size() == 1 ? row.y : place_of_one(row.targets);
    const bool is_class = number >= 0 && number < static_cast<double>(all_classes) && std::floor(number) == number;
    const Index label = is_class ? static_cast<Index>(number) - classes.first : -1;
    const double loss = label >= 0 && label < own.size() ? row.weight * (log_sum - own[label]) : 0;
    for (Index j = 0; j < own.size(); ++j) own[j] = row.weight * (std::exp(own[j] - log_sum) - (j == label ? 1 : 0));
    return Tuple<double, Index>{loss, is_class ? Min<Index>{}.identity() : row.index};
  }
};

/// For each row: its weight times its squared errors, from slopes that are weighted already.
template <class T>
struct SquareErrors {
  MatrixView<double> slopes;
  const T* weights;
  double* squares;

  METAMR_HD void operator()(Index row) const {
    const double weight = weights != nullptr ? weights[row] : 1;
    double sum = 0;
    for (const double slope : slopes[row]) sum += weight > 0 ? slope / weight * slope : 0;
    squares[row] = sum;
  }
};

/// Writes some columns of x and its last, with each row scaled by the root of its square.
struct ScaleByErrors {
  MatrixView<double> x;
  Extent some;
  const double* squares;
  double* to;

  METAMR_INLINE void operator()(Index i) const {
    const Index row = i / (some.count + 1);
    const Index column = i % (some.count + 1);
    to[i] = std::sqrt(squares[row]) * (column < some.count ? x[row][some.first + column] : 1);
  }
};

/// Collective over a row of the grid. Adds a tile's outer products of some features and a 1, weighted by its errors.
template <Space S, class T>
void add_error_products(const LevelIn<S>& row, MatrixView<double> x, MatrixView<double> slopes, const T* weights,
                        Extent some, double* products) {
  const LevelIn<S> leaf = row.local();
  const Index size = some.count + 1;
  Accumulator errors{row, VectorSum<double>{x.rows()}};
  const SquareErrors<T> square_own{slopes, weights, errors.totals().value().data()};
  for_each(leaf, x.rows(), square_own);
  errors.all_reduce();
  Buffer<double> scaled{leaf, x.rows() * size, Allocation::scratch};
  for_each(leaf, scaled.size(), ScaleByErrors{x, some, square_own.squares, scaled.data()});
  algebra::multiply<double>(leaf, {scaled.data(), true}, {scaled.data()}, x.rows(), 1, {products, size, size});
}

template <Space S, class T>
std::vector<double> softmax_sums(const LevelIn<S>& row, const Rows<T>& rows, const SoftmaxPart& part) {
  const LevelIn<S> leaf = row.local();
  const Index d = rows.x.columns();
  const Index k = part.classes.count;
  std::vector<double> numbers(k * (d + 1));  // each class's intercept follows its coefficients
  const auto place_of = [&](Index i) { return i < k * d ? i + i / d : (i - k * d) * (d + 1) + d; };
  for (Index i = 0; i < part.point.size(); ++i) numbers[place_of(i)] = part.point[i];
  Buffer<double> w{leaf, k * (d + 1), Allocation::scratch};
  w.assign(numbers);
  const Index checked = part.checked.count;
  Buffer<double> totals{leaf, checked > 0 ? (checked + 1) * (checked + 1) : w.size(), Allocation::scratch};
  leaf.backend().zero(totals.data(), totals.bytes());

  double loss = 0;
  const Index most_rows = tile_cells / (part.all_classes / row.ranks() + d + 2) + 1;  // alike along the row
  for (Index first = 0; first < rows.size(); first += most_rows) {
    const Rows<T> tile = rows.slice({first, std::min(most_rows, rows.size() - first)});
    const Index n = tile.size();
    Buffer<double> x{leaf, n * (d + 1), Allocation::scratch};
    for_each_block(leaf, tile, [&](const Rows<T>& block) {
      const Centre<T> centre{block.x, part.centre, x.data() + (block.first_position - tile.first_position) * (d + 1)};
      for_each(leaf, block.size() * (d + 1), centre);
    });
    Buffer<double> cells{leaf, n * k, Allocation::scratch};
    const MatrixView<double> scores{cells.data(), n, k};
    algebra::multiply<double>(leaf, {x.data()}, {w.data(), true}, d + 1, 0, scores);
    Accumulator log_sums{row, Vector<LogSum>{n}};
    const SumOwnScores sum_own{scores, log_sums.totals().value().data()};
    for_each(leaf, n, sum_own);
    log_sums.all_reduce();
    const TakeSlopes slopes{scores, sum_own.log_sums, part.classes, part.all_classes, tile.first_position};
    const auto found = MapReduceJob{slopes, Several{Sum<double>{}, Min<Index>{}}}.run(leaf, tile);
    if (found[Part<1>{}] != Min<Index>{}.identity()) {
      detail::fail("row ", found[Part<1>{}], " (counting from 0): the target is no class from 0 to ",
                   part.all_classes - 1);
    }
    loss += found[Part<0>{}];
    if (checked > 0) {
      add_error_products(row, MatrixView<double>{x.data(), n, d + 1}, scores, tile.weights, part.checked,
                         totals.data());
    } else {
      algebra::multiply<double>(leaf, {cells.data(), true}, {x.data()}, n, 1, {totals.data(), k, d + 1});
    }
  }
  numbers = totals.to_vector();
  if (checked > 0) return numbers;
  std::vector<double> sums(1 + w.size(), loss);
  for (Index i = 0; i < part.point.size(); ++i) sums[1 + i] = numbers[place_of(i)];
  return sums;
}

}  // namespace metamr::grid
