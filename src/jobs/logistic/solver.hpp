#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "jobs/logistic/maps.hpp"
#include "jobs/logistic/parameters.hpp"
#include "jobs/logistic/stages.hpp"
#include "jobs/smooth/minimise.hpp"

namespace metamr::logistic {

/// Into a Min: the index of a row whose targets are no class.
struct FindBadTarget {
  static constexpr Index none = std::numeric_limits<Index>::max();

  double classes;

  template <class T, class Features>
  METAMR_HD Index operator()(const Row<T, Features>& row) const {
    if (row.targets.size() == 1) {
      const bool is_number = row.y >= 0 && row.y < classes && std::floor(row.y) == row.y;
      return is_number || (classes == 2 && row.y == -1) ? Index{none} : row.index;
    }
    double sum = 0;
    for (const T share : row.targets) sum += share >= 0 ? share : NAN;
    return std::fabs(sum - 1) <= 1e-5 ? Index{none} : row.index;
  }
};

/// Into two Sums: the loss and the hits.
struct JudgeRow {
  template <class T, class Features>
  METAMR_HD Tuple<double, double> operator()(const Row<T, Features>& row, MatrixView<const double> scores) const {
    const View<const double> own = scores[row.position];
    const bool is_binary = own.size() == 1;
    const auto score = [&](Index j) { return is_binary ? static_cast<double>(j) * own[0] : own[j]; };
    const auto target = [&](Index j) -> double {
      if (is_binary) return j == 1 ? second_share(row) : 1 - second_share(row);
      return row.targets.size() > 1 ? row.targets[j] : row.y == static_cast<double>(j) ? 1 : 0;
    };
    double own_score = 0;
    const auto all =
        softmax(is_binary ? 2 : own.size(), score, [&](Index j, double) { own_score += target(j) * score(j); });
    return Tuple<double, double>{row.weight * (all.log_sum - own_score), row.weight * target(all.best)};
  }
};

template <Space S, class T, class Matrix>
void Stages<S, T, Matrix>::check_targets(const LevelIn<S>& level, const Rows<T, Matrix>& rows, Index classes) {
  const Index row = MapReduceJob{FindBadTarget{static_cast<double>(classes)}, Min<Index>{}}.run(level, rows).value();
  if (row == FindBadTarget::none) return;
  detail::fail("row ", row, " (counting from 0): ",
               rows.y.columns() > 1 ? "the targets are not shares that sum to 1"
               : classes == 2       ? "the target is none of 0, -1 and 1; load other labels as one-hot"
                                    : detail::text("the target is no class from 0 to ", classes - 1));
}

template <Space S, class T, class Matrix>
LogisticScore Stages<S, T, Matrix>::judge(const LevelIn<S>& level, const Rows<T, Matrix>& rows,
                                          MatrixView<const double> scores) {
  const auto sums = MapReduceJob{JudgeRow{}, Several{Sum<double>{}, Sum<double>{}}}.run(level, rows, scores);
  return {sums[Part<0>{}], sums[Part<1>{}]};
}

template <Space S, class T, class Matrix>
LogisticFit Stages<S, T, Matrix>::solve(const LevelIn<S>& level, const Dataset<T, Matrix>& data,
                                        const linear::Moments& moments, const LogisticOptions& options,
                                        const std::vector<Setting>& settings) {
  const Index d = data.columns();
  const Index scores = data.targets() > 2 ? data.targets() : 1;
  const bool centres = options.intercept && detail::is_rows<Rows<T, Matrix>>;
  const Frame frame = Frame::of<T>(moments, d, scores, options.l2, options.intercept, centres);
  const Buffer<T> centre_on_level{level, std::vector<T>(frame.centre.begin(), frame.centre.end())};
  const Buffer<double> preconditioner{level, frame.preconditioner};

  Checkpoint checkpoint{level, data, options.checkpoint, settings};
  const PenalisedLoss loss{scores * d, moments.weight, options.l2};
  const smooth::Scales scales{preconditioner.view(), std::log(static_cast<double>(scores + 1)), linear::rounding_of<T>};
  const auto state_at = [&](View<const T> point) {
    return Parameters<T>{{point.data(), scores, d}, point.slice({scores * d, scores}), centre_on_level.view()};
  };
  const auto minimise = [&](const auto& job) {
    return smooth::minimise<T>(level, job, 1 + preconditioner.size(), state_at, data, loss, scales, options.loop,
                               checkpoint);
  };
  const MapReduceJob binary{BinaryGradient{}, Several{Sum<double>{}, VectorSum<T>{d}, Sum<double>{}}};
  const MapReduceJob multinomial{SoftmaxGradient{},
                                 Several{Sum<double>{}, KeyedSum<T>{scores, d}, KeyedSum<double>{scores}}};
  smooth::Minimum minimum = scores == 1 ? minimise(binary) : minimise(multinomial);
  return {.model = frame.model_at(std::move(minimum.point)), .report = std::move(minimum.report)};
}

}  // namespace metamr::logistic
