#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "jobs/time_limit.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/deadline.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/restart_stage.hpp"

namespace metamr::detail {

enum class Best : std::uint8_t { least, greatest };

/// The checkpoint's stage for the first loop of each start but the first.
inline std::string start_stage(Index restart) { return text("start", restart); }

/// That for a start's further loops, which count from 1.
inline std::string later_stage(Index restart, std::size_t number) {
  return restart > 0 ? text(start_stage(restart), '.', restart_stage(number)) : restart_stage(number);
}

/// Starts that end in the same optimum differ by rounding, which must not make the winner hang on the rank count.
inline bool beats(double later, double earlier, Best best) {
  return (best == Best::least ? earlier - later : later - earlier) > 1e-12 * std::fabs(earlier);
}

/// Whether a fit whose loop has this report goes on to score its model. All ranks answer alike.
using WantsScore = std::function<bool(const Report&)>;

/// The time in which a fit works out its start. A start that is cut short still gives a model, after no rounds. That is
/// saved in a stage of its own, so that a resumed run makes the start again, and ends as an unbroken one does.
class StartPhase {
 public:
  static constexpr const char* cut_stage = "cut";

  /// The loop's time limit counts on the meter.
  StartPhase(const Level& level, const Meter& meter, Checkpoint& checkpoint, const LoopOptions& loop, bool is_timed)
      : level_(level), meter_(meter), checkpoint_(checkpoint), loop_(loop) {
    deadline_.emplace(is_timed ? loop.seconds - meter.seconds() : HUGE_VAL, [&] { return checkpoint.interrupted(); });
  }

  /// Collective. Comes once, before the checkpoint is told what to keep. Returns the options for the fit's loop.
  LoopOptions end() {
    if (deadline_) cut_by_ = deadline_->outcome(level_);
    deadline_.reset();
    LoopOptions rest = loop_;
    rest.seconds -= meter_.seconds();
    if (cut_by_ == StopReason::none) return rest;
    checkpoint_.stage(cut_stage);
    rest.rounds = 0;
    return rest;
  }

  StopReason cut_by() const { return cut_by_; }

  /// Of the fit whose loop has this report.
  StopReason reason_for(const Report& report) const { return cut_by_ != StopReason::none ? cut_by_ : report.reason; }

  /// Whether that fit goes on to score its model.
  bool scores(const CheckpointOptions& options, const Report& report) {
    return is_scored_ = detail::wants_score(options, reason_for(report));
  }

  /// The same as a call, which refers to both objects.
  WantsScore wants_score(const CheckpointOptions& options) {
    return [this, &options](const Report& report) { return scores(options, report); };
  }

  bool is_scored() const { return is_scored_; }

 private:
  const Level& level_;
  const Meter& meter_;
  Checkpoint& checkpoint_;
  const LoopOptions& loop_;
  std::optional<Deadline> deadline_;
  StopReason cut_by_ = StopReason::none;
  bool is_scored_ = true;
};

/// Collective. Of the fits that `fit_from(restart, its StartPhase)` gives, the one whose report has the best objective.
/// Its report then has the counts of all, and the meter's times and bytes. The time limit is for all of them, and like
/// a callback or an interrupt it ends the restarts too. Each fit but the first gets a stage of the checkpoint.
template <class FitFrom>
auto best_of_restarts(const Level& level, const Meter& meter, Checkpoint& checkpoint, const LoopOptions& loop,
                      Index starts, Best best, const FitFrom& fit_from) {
  // A series of short runs must get on. So each runs some round, and only the first cuts a start short to keep its
  // time.
  const bool was_cut = checkpoint.holds(text(StartPhase::cut_stage, "/rounds"));
  bool has_advanced = false;
  std::invoke_result_t<FitFrom, Index, StartPhase&> winner;
  RankReport counts;
  for (Index restart = 0; restart < starts; ++restart) {
    if (restart > 0) {
      checkpoint.stage(start_stage(restart));
      const bool is_late = has_advanced && !checkpoint.resumes() && meter.seconds() >= loop.seconds;
      const StopReason own = checkpoint.interrupted() ? StopReason::interrupted
                             : is_late                ? StopReason::time_limit
                                                      : StopReason::none;
      if (const int agreed = level.meet({.stop = static_cast<int>(own)}).stop; agreed != 0) {
        winner.report.reason = static_cast<StopReason>(agreed);
        break;
      }
    }
    StartPhase start{level, meter, checkpoint, loop, has_advanced || !was_cut};
    auto fit = fit_from(restart, start);
    has_advanced = has_advanced || fit.report.rounds == 0 || fit.report.rounds > fit.report.resumed_rounds;
    const RankReport& more = fit.report.ranks[level.rank()];
    counts.records += more.records;
    counts.moves += more.moves;
    counts.records_given += more.records_given;
    counts.records_taken += more.records_taken;
    counts.missed_rounds += more.missed_rounds;
    counts.records_stolen += more.records_stolen;
    const bool is_cut = start.cut_by() != StopReason::none;
    const StopReason reason = start.reason_for(fit.report);
    const bool is_better = start.is_scored() && beats(fit.report.objective, winner.report.objective, best);
    if (restart == 0 || is_better) winner = std::move(fit);
    if (reason == StopReason::time_limit || reason == StopReason::interrupted) winner.report.reason = reason;
    if (is_cut || reason == StopReason::callback || reason == StopReason::interrupted) break;
  }
  winner.report.ranks[level.rank()] = counts;
  meter.cover(winner.report);
  return winner;
}

}  // namespace metamr::detail
