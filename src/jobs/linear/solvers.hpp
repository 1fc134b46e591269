#pragma once

#include <optional>
#include <vector>

#include "jobs/linear/statistics.hpp"
#include "metamr/iterate/setting.hpp"
#include "metamr/jobs/linear_regression.hpp"

namespace metamr::linear {

/// What a solver finds. The intercept follows from the means.
struct Solution {
  ColumnMoments moments;
  std::vector<double> coefficients;    ///< targets × features
  std::vector<double> squared_errors;  ///< a weighted sum for each target; empty if it takes another pass to know
  std::optional<Index> rank;
  Index rank_in_double = 0;  ///< above `rank` if the type's rounding alone ruled out some combination of features
  Report report{};
};

/// What all ranks, and a checkpoint, must agree on.
std::vector<Setting> settings_of(const LinearOptions& options);

/// Collective: gd, and for dense rows sgd.
template <class T, class Matrix>
Solution descend(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options);

/// Collective.
template <class T, class Matrix>
Solution solve_directly(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options);

}  // namespace metamr::linear
