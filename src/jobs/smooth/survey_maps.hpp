#pragma once

#include <cmath>
#include <cstdint>

#include "jobs/smooth/offsets.hpp"
#include "jobs/smooth/slopes.hpp"
#include "jobs/smooth/survey.hpp"
#include "metamr/core/job.hpp"
#include "metamr/core/random.hpp"

// A survey's first map scores a tile of rows, and sums all but the curvature. For that it leaves a note on each row,
// which a second map reads.

namespace metamr::smooth {

/// A few numbers for each record of a tile, in the level's memory.
struct Notes {
  MatrixView<double> cells;
  Index first_position;

  METAMR_INLINE View<double> of(const auto& row) const { return cells[row.position - first_position]; }
};

/// The matrix and the intercepts hold the point's scores, then those of any step, and then of any direction.
struct SurveyState {
  Probe probe;
  Index scores;
  bool has_step;
  MatrixView<const double> matrix;
  View<const double> intercepts;
  View<const double> origin;  ///< the centre of dense rows
  View<const double> taken;   ///< the centre that sparse rows have lost already
  Notes notes{};
};

struct SurveyScores {
  ScoreModel<double> operator()(const SurveyState& s) const { return {.matrix = s.matrix, .origin = s.origin}; }
};

/// The places of a survey's tables. The first map fills those up to the gradient.
namespace table {
using Losses = Part<0>;
using Hits = Part<1>;
using Misses = Part<2>;
using Rises = Part<3>;
using ResolvedRises = Part<4>;
using NegativeReach = Part<5>;
using Gained = Part<6>;
using Lost = Part<7>;
using Slopes = Part<8>;
using InterceptSlopes = Part<9>;
using Features = Part<10>;
using Ones = Part<11>;
using Squares = Part<12>;
using Ranges = Part<13>;
}  // namespace table

/// The first map. Its weights are the errors, where a gradient is wanted. Its notes are each block's curvature, negated
/// for a settled row, or for ranges the scores and then the targets.
struct SurveyRow {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& dots, const SurveyState& s) const {
    using T = decltype(row.y);
    const ScoreRow<double> own{dots.data(), s.scores};
    const View<const double> intercepts = s.intercepts.slice({0, s.scores});
    const Changes changes{dots.data(), s};
    if (s.has_step && s.probe.rounding > 0) add_rises(team, row, changes);
    if (s.probe.loss == Loss::squared)
      return add(team, row, SquaredSlopes<T>{own, intercepts, targets_of(row, s.scores)}, changes);

    const Targets<T> second{row.targets.size() > 1 ? row.targets.data() + 1 : nullptr, row.y > 0 ? 0 : -1, 1};
    LogisticSlopes<T> slopes{own, intercepts, s.scores == 1 ? second : targets_of(row, s.scores),
                             team.weights().slice({0, s.scores})};
    slopes.prepare(team);
    if (s.has_step && s.probe.detail == Detail::none && row.weight > 0) add_margins(team, slopes, changes);
    if (s.probe.detail == Detail::ranges) team.once([&] { note_scores(row, slopes, s.notes.of(row)); });
    add(team, row, slopes, changes);
  }

 private:
  // Margins between two scores. Beyond the first, a row holds no step back; at the second it does, at no loss.
  static constexpr double far = 46;
  static constexpr double near = 36;
  static constexpr double far_error = 1.0530617357553812e-20;  // exp(-far)
  static constexpr std::uint64_t sample_seed = 0x5a3b1e;

  /// How a record's scores change along the step and the direction.
  struct Changes {
    const double* dots;
    const SurveyState& s;

    METAMR_INLINE double at(Index place) const { return dots[place] + s.intercepts[place]; }
    METAMR_INLINE double rise(Index j) const { return s.has_step && j >= 0 ? at(s.scores + j) : 0; }
    METAMR_INLINE double along_direction(Index j) const { return at(s.intercepts.size() - s.scores + j); }
  };

  static METAMR_INLINE bool is_settled(const Slope& slope, const Probe& probe) {
    return detail::greater(std::fabs(slope.error), slope.curvature) < probe.settled_below;
  }

  static METAMR_INLINE void add(auto& team, const auto& row, const auto& slopes, const Changes& changes) {
    const SurveyState& s = changes.s;
    const Probe& probe = s.probe;
    const double hit = slopes.hit();
    team.emit(table::Losses{}, row.weight * slopes.loss());
    team.emit(table::Hits{}, row.weight * hit);
    team.emit(table::Misses{}, row.weight * (hit < 1 ? 1 - hit : 0));
    if (probe.detail == Detail::none || probe.detail == Detail::ranges) return;

    const View<double> weights = team.weights().slice({0, s.scores});
    const double draw = probe.sampled_below * random_uniform(sample_seed, static_cast<std::uint64_t>(row.index));
    const double least = probe.raises_sample ? probe.sampled_below : 0;
    team.once([&] {
      for (Index j = 0; j < s.scores; ++j) {
        auto [error, curvature] = slopes[j];
        if (is_settled({error, curvature}, probe)) {
          const bool holds_back = std::fabs(error) > far_error && error * changes.rise(j) > 0;
          curvature = holds_back ? -probe.settled_below : 0;
          error = probe.relaxes ? 0 : error;
        } else {
          curvature = curvature >= draw ? detail::greater(curvature, least) : 0;
        }
        const bool is_product = probe.detail == Detail::product;
        weights[j] = row.weight * (is_product ? std::fabs(curvature) * changes.along_direction(j) : error);
        if (j < s.notes.cells.columns()) s.notes.of(row)[j] = row.weight * curvature;
      }
    });
  }

  static METAMR_INLINE void note_scores(const auto& row, const auto& slopes, View<double> notes) {
    const Index k = notes.size() / 2;
    double sum = 0;
    for (Index j = 0; j < k; ++j) sum += slopes.scores()[j];
    for (Index j = 0; j < k; ++j) {
      notes[j] = slopes.scores()[j] - sum / static_cast<double>(k);
      notes[k + j] = row.weight * slopes.targets[j];
    }
  }

  /// How the step moves the margin between each score and the best.
  static METAMR_INLINE void add_margins(auto& team, const auto& slopes, const Changes& changes) {
    for (Index j = 0; j < changes.s.scores; ++j) {
      const double score = slopes.scores()[j];
      const double margin = slopes.is_binary() ? std::fabs(score) : slopes.top - score;
      const double rise = changes.rise(j);
      const double closing = slopes.is_binary() && j == slopes.best ? -rise : rise - changes.rise(slopes.best);
      const bool has_settled = is_settled(slopes[j], changes.s.probe);
      team.emit(table::NegativeReach{}, margin > far && closing > margin ? (near - margin) / closing : -1);
      team.emit(table::Gained{}, has_settled ? -closing : 0);
      team.emit(table::Lost{}, has_settled ? closing : std::fabs(closing));
    }
  }

  static METAMR_INLINE void add_rises(auto& team, const auto& row, const Changes& changes) {
    const SurveyState& s = changes.s;
    for (Index j = 0; j < s.scores; ++j) {
      const double rise = changes.rise(j);
      const View<const double> step = s.matrix[s.scores + j];
      double size = 0;
      if constexpr (SparseExpression<decltype(row.x)>) {
        for (Index i = 0; i < row.x.stored(); ++i) {
          const Index column = row.x.indices[i];
          size += std::fabs((row.x.values[i] + ZeroPadded<double>{s.taken, step.size()}[column]) * step[column]);
        }
      } else {
        for (Index column = 0; column < step.size(); ++column) size += std::fabs(row.x[column] * step[column]);
      }
      const double noise = 8 * s.probe.rounding * size;
      team.emit(table::Rises{}, row.weight * rise * rise);
      team.emit(table::ResolvedRises{}, std::fabs(rise) > noise ? row.weight * rise * rise : 0);
    }
  }
};

struct SurveyOrigin {
  ScoreModel<double> operator()(const SurveyState& s) const { return {.origin = s.origin}; }
};

/// The second map for a diagonal.
struct WeighByCurvature {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& /*scores*/, const SurveyState& s) const {
    team.emit(abs(s.notes.of(row)));
  }
};

/// The second map for ranges. Its records are the notes.
struct ClassRanges {
  METAMR_HD void operator()(auto& team, const auto& note) const {
    for (Index own = 0; own < note.targets.size(); ++own) {
      if (!(note.targets[own] > 0)) continue;
      team.emit(2 * own, note.x);
      team.emit(2 * own + 1, -note.x);
    }
  }
};

}  // namespace metamr::smooth
