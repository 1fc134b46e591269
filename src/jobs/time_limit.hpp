#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "metamr/core/job.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/deadline.hpp"

// How a fit keeps to its time limit and its interrupt outside its rounds.

namespace metamr::detail {

/// One that the options' interrupt ends too.
inline Deadline deadline_in(double seconds, const CheckpointOptions& options) {
  return Deadline{seconds, [flag = options.interrupt] { return flag != nullptr && *flag; }};
}

/// A job's options for what is left of its fit after so many seconds.
template <class Options>
Options after_seconds(double seconds, Options options) {
  options.loop.seconds -= seconds;
  return options;
}

/// Whether a fit that ends for this reason goes on to score its model.
inline bool wants_score(const CheckpointOptions& options, StopReason reason) {
  return reason != StopReason::interrupted || options.scores_when_interrupted;
}

/// Collective. The sum of a map that takes so many steps for each row, and may take far longer than a round.
/// Nothing if a Deadline has ended a CPU's share after its first tile.
template <Space S, class Map, class Records, class State = NoState>
std::optional<double> sum_in_time(const LevelIn<S>& level, const Map& map, const Records& rows,
                                  [[maybe_unused]] Index steps_per_row, const State& state = {}) {
  const MapReduceJob job{map, Sum<double>{}};
  bool is_cut = false;
  double sum = 0;
  if constexpr (S == Space::host) {
    constexpr Index steps_in_tile = Index{1} << 26;  // for each thread
    bool is_first = true;
    const auto add_tile = [&](const auto& tile) {
      is_cut = !std::exchange(is_first, false) && Deadline::has_passed();
      if (!is_cut) tile.emit(job.run(tile.level(), tile.records(), state).value());
    };
    const TileOptions tiles{.rows = (steps_in_tile / std::max<Index>(steps_per_row, 1) + 1) * level.threads()};
    sum = MapReduceJob{Tiled{add_tile, tiles}, Sum<double>{}}.run(level, rows).value();
  } else {
    sum = job.run(level, rows, state).value();
  }
  if (level.meet({.records = is_cut ? 1 : 0}).records > 0) return std::nullopt;
  return sum;
}

}  // namespace metamr::detail
