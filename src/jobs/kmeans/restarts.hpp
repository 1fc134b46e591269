#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/kmeans.hpp"

namespace metamr::kmeans {

enum class Best : std::uint8_t { least, greatest };

/// Starts that end in the same clusters differ by rounding, which must not make the winner hang on the rank count.
inline bool beats(double later, double earlier, Best best) {
  return (best == Best::least ? earlier - later : later - earlier) > 1e-12 * std::fabs(earlier);
}

/// How many fits the options ask for: a start that is not seeded is the same each time.
template <class Options>
Index count_starts(const Options& options) {
  return options.init == KMeansInit::parallel || options.init == KMeansInit::random ? options.restarts : 1;
}

/// Collective. Of the fits that `fit_from(restart)` gives, the one whose report has the best objective. Its report then
/// has the counts of all, and the meter's times and bytes. A callback or an interrupt ends the restarts too.
template <class FitFrom>
auto best_of_starts(const Level& level, const Meter& meter, Index starts, Best best, const FitFrom& fit_from) {
  decltype(fit_from(Index{})) winner;
  RankReport counts;
  for (Index restart = 0; restart < starts; ++restart) {
    auto fit = fit_from(restart);
    const RankReport& more = fit.report.ranks[level.rank()];
    counts.records += more.records;
    counts.moves += more.moves;
    counts.records_given += more.records_given;
    counts.records_taken += more.records_taken;
    counts.missed_rounds += more.missed_rounds;
    const StopReason reason = fit.report.reason;
    if (restart == 0 || beats(fit.report.objective, winner.report.objective, best)) winner = std::move(fit);
    if (reason == StopReason::interrupted) winner.report.reason = reason;
    if (reason == StopReason::callback || reason == StopReason::interrupted) break;
  }
  winner.report.ranks[level.rank()] = counts;
  meter.cover(winner.report);
  return winner;
}

}  // namespace metamr::kmeans
