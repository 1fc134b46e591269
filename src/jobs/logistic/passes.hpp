#pragma once

#include <vector>

#include "jobs/rows_variant.hpp"
#include "jobs/smooth/minimise.hpp"
#include "metamr/jobs/logistic_regression.hpp"

// A classifier's passes over the rows, but for surveys. All are collective.

namespace metamr::logistic {

/// One target column holds class numbers, and several are one-hot.
struct TargetRule {
  Index classes;
  bool takes_minus_one = false;  ///< as a class number, for 0
  bool takes_shares = false;     ///< that sum to 1, in place of one-hot targets
};

using Update = Lbfgs<MeanLoss, smooth::Preconditioner>;

/// Throws, naming the row, on targets that break the rule or a weight that is negative. Reads no features.
void check_targets(const Level& level, const detail::RowsVariant& rows, const TargetRule& rule);

/// In double precision.
LogisticScore measure(const Level& level, const detail::RowsVariant& rows, const LogisticModel& model);

/// One search, as `smooth::minimise` runs it. A checkpoint may restore the centre that the features are taken about.
smooth::Minimum minimise(const Level& level, const detail::RowsVariant& rows, const Buffer<double>& centre,
                         const Update& update, const std::vector<double>& start, const LoopOptions& loop,
                         Checkpoint& checkpoint);

}  // namespace metamr::logistic
