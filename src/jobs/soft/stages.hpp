#pragma once

#include <string>

#include "jobs/restarts.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "metamr/iterate/checkpoint.hpp"

namespace metamr::soft {

/// One fit as a series of loops, each in a stage of the checkpoint. All but the last are quicker and less exact, and
/// hand over by ending as stalled. All calls are collective.
class Stages {
 public:
  /// The checkpoint is in the restart's first stage.
  Stages(const LoopOptions& loop, Checkpoint& checkpoint, Index restart = 0)
      : series_(loop), checkpoint_(checkpoint), restart_(restart) {}

  /// Whether the next loop is of this kind: as in the checkpoint if that has the loop, and otherwise if it `suits`.
  bool is_next(const std::string& kind, const auto& suits) {
    if (!(checkpoint_.resumes() ? checkpoint_.holds(kind) : suits())) return false;
    checkpoint_.keep(kind, marker_);
    return true;
  }

  /// Runs `loop(options)`, and returns whether that has handed over. After a round of its own, it does so only in time.
  bool run(const Level& level, const auto& loop) {
    const Report own = loop(series_.next());
    series_.add(own);
    report_ = series_.report();
    if (own.reason != StopReason::stalled) return false;
    const bool is_late = series_.seconds_left() <= 0 || Deadline::has_passed();
    const StopReason cut = checkpoint_.interrupted() ? StopReason::interrupted
                           : is_late                 ? StopReason::time_limit
                                                     : StopReason::none;
    const int agreed = level.meet({.stop = own.rounds > own.resumed_rounds ? static_cast<int>(cut) : 0}).stop;
    if (agreed != 0) {
      report_.reason = static_cast<StopReason>(agreed);
      return false;
    }
    checkpoint_.stage(detail::later_stage(restart_, ++handovers_));
    return true;
  }

  Checkpoint& checkpoint() const { return checkpoint_; }

  /// Of all loops as one, but for the times and bytes.
  const Report& report() const { return report_; }

 private:
  smooth::LoopSeries series_;
  Report report_;
  Checkpoint& checkpoint_;
  Index restart_;
  std::size_t handovers_ = 0;
  int marker_ = 1;
};

}  // namespace metamr::soft
