#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>
#include <vector>

#include "metamr/core/collectives.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::cnn {

/// How much of its share of a batch a rank takes, and how many rows it has fallen behind by that.
struct Stride {
  static constexpr Index whole = 8;

  Index eighths = whole;
  Index lag = 0;

  METAMR_HD Index rows_of(Index share) const { return detail::divide_up(share * eighths, whole); }
};

/// Fsp for mini-batch steps: a rank takes as much of its share as fits the interval, and goes on from there in the
/// next step. Its rows are weighted up, so that each shard counts as much as under Bsp. Unless the interval is given,
/// it is a little over the usual rank's time for a whole share.
class Pace {
 public:
  Pace(Level level, const LoopOptions& loop) : level_(std::move(level)), fsp_(std::get_if<Fsp>(&loop.sync)) {
    if (loop.migration != Migration::off) detail::fail("a network trains on mini-batches, whose rows cannot migrate");
    if (std::holds_alternative<Async>(loop.sync))
      detail::fail("a network's steps wait for all ranks: use Fsp, not Async");
  }

  bool is_flexible() const { return fsp_ != nullptr && level_.ranks() > 1; }
  Stride stride() const { return stride_; }
  double interval() const { return interval_; }

  /// Collective. After a step in which this rank had so many rows to take, and its work on them took so long.
  void observe(Index share, double seconds) {
    constexpr Index steps_per_look = 4;
    const Index taken = stride_.rows_of(share);
    stride_.lag += share - taken;
    if (taken > 0)
      whole_seconds_ = std::min(whole_seconds_, seconds * static_cast<double>(share) / static_cast<double>(taken));
    if (++steps_ % steps_per_look != 0) return;
    std::vector<double> all = all_gather(level_, whole_seconds_);
    std::erase(all, HUGE_VAL);
    std::ranges::sort(all);
    if (!all.empty()) interval_ = fsp_->interval > 0 ? fsp_->interval : 1.3 * all[(all.size() - 1) / 2];
    const double eighths = Stride::whole * interval_ / whole_seconds_;
    if (whole_seconds_ < HUGE_VAL) stride_.eighths = eighths >= 1 ? static_cast<Index>(std::min(eighths, 8.0)) : 1;
    whole_seconds_ = HUGE_VAL;
  }

  /// The least share of its rows that any rank took in the last epoch.
  double coverage() const { return epochs_.empty() ? 1 : epochs_.back().coverage; }

  /// Collective. After an epoch: the sum of the changes since every row was last seen.
  double settle(double change, Index own_rows) {
    const auto skipped = static_cast<double>(stride_.lag - std::exchange(settled_lag_, stride_.lag));
    const double mine = own_rows > 0 ? 1 - skipped / static_cast<double>(own_rows) : 1;
    epochs_.push_back({change, std::ranges::min(all_gather(level_, mine))});
    PastEpoch sum;
    for (auto epoch = epochs_.rbegin(); epoch != epochs_.rend() && sum.coverage < 1; ++epoch) {
      sum = {std::min(sum.change + epoch->change, unsettled), sum.coverage + epoch->coverage};
    }
    return sum.coverage < 1 ? unsettled : sum.change;
  }

 private:
  struct PastEpoch {
    double change = 0;
    double coverage = 0;
  };

  Level level_;
  const Fsp* fsp_;
  Stride stride_;
  Index steps_ = 0;
  Index settled_lag_ = 0;
  std::vector<PastEpoch> epochs_;
  double whole_seconds_ = HUGE_VAL;  ///< the least since the last look
  double interval_ = 0;
};

}  // namespace metamr::cnn
