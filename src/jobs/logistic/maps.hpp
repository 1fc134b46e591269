#pragma once

#include <cmath>

#include "jobs/smooth/offsets.hpp"
#include "jobs/smooth/targets.hpp"
#include "metamr/core/job.hpp"

// The gradients are maps into the loss, its gradient for the coefficients, and that for the intercepts.

namespace metamr::logistic {

template <class T>
struct Parameters {
  MatrixView<const T> w;
  View<const T> intercept;
  View<const T> centre;

  /// A point holds the coefficients of each score, and then their intercepts.
  static Parameters of(View<const T> point, Index scores, View<const T> centre) {
    const Index coefficients = point.size() - scores;
    return {{point.data(), scores, coefficients / scores}, point.slice({coefficients, scores}), centre};
  }
};

struct ScoresOf {
  template <class T>
  ScoreModel<T> operator()(const Parameters<T>& model) const {
    return {.matrix = model.w, .bias = model.intercept, .origin = model.centre};
  }
};

/// A team map, as the model is one vector. Its state is a Tuple, whose rows a GPU's team keeps in registers.
struct BinaryGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& model) const {
    using T = decltype(row.y);
    const auto& [w, centre, intercept] = model;
    const auto x = smooth::offsets(row.x, centre);
    const T odds = team.sum(x * w) + *intercept;
    const T second = row.targets.size() > 1 ? row.targets[1] : Max<T>{}(row.y, 0);  // that class's share
    const T unlikely = odds >= 0 ? 1 - second : second;  // the share that the odds are against
    const T power = std::exp(-std::fabs(odds));
    const T error = (odds >= 0 ? row.weight : -row.weight) * (unlikely - power / (1 + power));
    team.emit(Part<0>{}, row.weight * (std::log1p(power) + unlikely * std::fabs(odds)));
    team.emit(Part<1>{}, error * x);
    team.emit(Part<2>{}, error);
  }
};

/// A team map in double precision, into the loss and the weights of the hits and of the misses. It has no centre.
struct BinaryScore {
  double intercept;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const double odds = team.sum(cast<double>(row.x) * w) + intercept;
    const double second = row.targets.size() > 1 ? row.targets[1] : row.y > 0 ? 1 : 0;
    const double unlikely = odds > 0 ? 1 - second : second;
    team.emit(Part<0>{}, row.weight * (std::log1p(std::exp(-std::fabs(odds))) + unlikely * std::fabs(odds)));
    team.emit(Part<1>{}, row.weight * (odds > 0 ? second : 1 - second));
    team.emit(Part<2>{}, row.weight * std::fmax(unlikely, 0.0));
  }
};

/// A matrix map.
struct SoftmaxGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    const auto top = team.max(scores);
    const auto e = exp(scores - top);
    const auto sum = team.sum(e);
    team.emit(row.weight / sum * e);
    const auto own_score = smooth::targets_of(row, scores.size()).subtract(team, row.weight, scores);
    team.emit(Part<0>{}, row.weight * (top - own_score + std::log(sum)));
  }
};

}  // namespace metamr::logistic
