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
    const bool is_class = row.y >= 0 && row.y < static_cast<double>(all_classes) && std::floor(row.y) == row.y;
    const Index label = is_class ? static_cast<Index>(row.y) - classes.first : -1;
    const double loss = label >= 0 && label < own.size() ? row.weight * (log_sum - own[label]) : 0;
    for (Index j = 0; j < own.size(); ++j) own[j] = row.weight * (std::exp(own[j] - log_sum) - (j == label ? 1 : 0));
    return Tuple<double, Index>{loss, is_class ? Min<Index>{}.identity() : row.index};
  }
};

template <Space S, class T>
std::vector<double> softmax_sums(const LevelIn<S>& row, const Rows<T>& rows, const SoftmaxPart& part) {
  constexpr Index tile_cells = Index{1} << 22;
  const LevelIn<S> leaf = row.local();
  const Index d = rows.x.columns();
  const Index k = part.classes.count;
  std::vector<double> numbers(k * (d + 1));  // each class's intercept follows its coefficients
  const auto place_of = [&](Index i) { return i < k * d ? i + i / d : (i - k * d) * (d + 1) + d; };
  for (Index i = 0; i < part.point.size(); ++i) numbers[place_of(i)] = part.point[i];
  Buffer<double> w{leaf, k * (d + 1), Allocation::scratch};
  w.assign(numbers);
  Buffer<double> gradient{leaf, w.size(), Allocation::scratch};
  leaf.backend().zero(gradient.data(), gradient.bytes());

  std::vector<double> sums(1 + w.size());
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
    sums[0] += found[Part<0>{}];
    algebra::multiply<double>(leaf, {cells.data(), true}, {x.data()}, n, 1, {gradient.data(), k, d + 1});
  }
  numbers = gradient.to_vector();
  for (Index i = 0; i < part.point.size(); ++i) sums[1 + i] = numbers[place_of(i)];
  return sums;
}

}  // namespace metamr::grid
