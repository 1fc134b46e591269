#include "jobs/kmeans/lloyd.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "jobs/kmeans/block_assigner.hpp"
#include "jobs/kmeans/cpu/tuning.hpp"
#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/move_centers.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "jobs/model_support.hpp"
#include "metamr/core/allreduce.hpp"
#include "metamr/iterate/per_record.hpp"

namespace metamr::kmeans {
namespace {

/// The loop sends a map's changes as they are, whatever `increments` says.
bool loses_changes(ExchangeOptions exchange) {
  exchange.increments = false;
  return exchange.is_lossy();
}

/// A tile map into a Tally, whose one tile is the shard.
struct RecountShard {
  Recounter* recounter;

  template <class AnyTile>
  void operator()(const AnyTile& tile, MatrixView<const double> centers) const {
    recounter->recount(centers, tile.totals());
  }
};

/// One run from one start. Ranks exchange only what a round changes, and each keeps the running totals.
template <Space S>
class Lloyd {
  using Changes = Accumulator<S, Tally>;

 public:
  Lloyd(const LevelIn<S>& level, const Points& points, MatrixBuffer<double> centers, bool skip, bool in_blocks)
      : level_(level),
        points_(points),
        k_(centers.rows()),
        centers_(std::move(centers)),
        sums_(level, k_, points.columns, Allocation::scratch),
        spare_(level, k_, points.columns, Allocation::scratch),
        clusters_(level, k_, Allocation::scratch),
        summary_(level, Sum<RoundSummary>{}),
        assigner_(in_blocks ? nullptr : assigner_for(level.local(), points, {.clusters = k_, .skip = skip})),
        map_{assigner_.get(), skip} {
    if (in_blocks) {
      PerRecord<Label>& labels = record_labels_.emplace(level, points.size());
      points_ = points.visit([&](const auto& rows) { return Points{labels.attach(rows)}; });
      forget_labels();
    }
    forget_totals();
  }

  KMeansFit run(const LoopOptions& loop, Checkpoint& checkpoint, const detail::WantsScore& wants_score) {
    tolerance_ = loop.limits().tolerance;
    is_lossy_ = loses_changes(loop.exchange) && level_.ranks() > 1;
    totals_lag_ = is_lossy_ && checkpoint.resumes();
    if (checkpoint.saves()) keep_in(checkpoint);
    const MapReduceJob job{Tiled{map_, {.runs_jobs = true}}, tally_of(k_, points_.columns)};
    const OnHost step{[this](const Changes& changes, MatrixBuffer<double>& /*centers*/, const Round& round) {
      return update(changes, round);
    }};
    KMeansFit fit;
    fit.report =
        points_.visit([&](const auto& rows) { return iterate(level_, job, rows, centers_, step, loop, checkpoint); });
    if (!wants_score || wants_score(fit.report)) score(job, fit);
    fit.model = {.columns = centers_.columns(), .centers = centers_.to_vector()};
    return fit;
  }

 private:
  /// One wide cluster can hold nearly all the inertia. So a fall within the tolerance counts only if no centre's
  /// squared step, relative to its own cluster, was above this many tolerances.
  static constexpr double long_step_in_tolerances = 10;

  /// Fills in the labels, sizes and inertia for the centres that the loop has ended with.
  template <class Job>
  void score(const Job& job, KMeansFit& fit) {
    for (const Cluster& cluster : peek(level_, clusters_.data(), k_)) fit.sizes.push_back(cluster.mass.members);
    const auto changes_of = [&](const Changes& more) {
      const View<const Mass> changes = peek(level_, more.totals().matrix(masses).data(), k_);
      std::vector<double> members(k_);
      for (Index j = 0; j < k_; ++j) members[j] = static_cast<double>(changes[j].members);
      return members;
    };
    std::vector<double> more(k_);
    if (!labels_are_current_ || record_labels_) {
      more =
          changes_of(points_.visit([&](const auto& rows) { return job.accumulate(level_.local(), rows, centers_); }));
      // The clusters' sums need not travel.
      if (level_.ranks() > 1) Allreduce<double>{level_, k_, {}}.sum(View<double>{more.data(), k_});
    }
    if (level_.ranks() > 1 &&
        (fit.report.reason == StopReason::callback || fit.report.reason == StopReason::time_limit)) {
      fit.sizes.assign(k_, 0);  // the ranks that did not ask to stop have moved rows in a round that never counted
      more = changes_of(recount());
    }
    for (Index j = 0; j < k_; ++j) fit.sizes[j] += static_cast<Index>(more[j]);
    fit.labels = {level_, points_.size(), Allocation::scratch};
    if (points_.size() > 0) level_.backend().copy(fit.labels.data(), labelling().labels, fit.labels.bytes());
    fit.report.objective = fit.inertia = measure_distances(level_, points_, {labelling()});
    if (!std::isfinite(fit.inertia)) throw_bad_value(level_, points_);
    if (fit.report.converged() && std::ranges::min(fit.sizes) == 0) check_for_underflow();
  }

  /// Labels and bounds are not saved: the centres that gave the labels give them again.
  void keep_in(Checkpoint& checkpoint) {
    labelled_by_ = {level_, k_, centers_.columns()};
    checkpoint.keep("sums", sums_);
    checkpoint.keep("clusters", clusters_);
    checkpoint.keep("labelled_by", labelled_by_);
    checkpoint.keep("has_labels", has_labels_);
    checkpoint.keep("labels_are_current", labels_are_current_);
    checkpoint.keep("label_hash", label_hash_);
    checkpoint.hook({.before_save = [this] { label_hash_ = has_labels_ ? hash_labels() : 0; },
                     .after_restore = [this] { restore_labels(); }});
  }

  void restore_labels() {
    if (!has_labels_) return;
    points_.visit([&](const auto& rows) { map_.assign(level_.local(), rows, labelled_by_.view(), nullptr); });
    if (hash_labels() == label_hash_) return;
    forget_totals();  // another processor has settled a near tie the other way, or the rounds were partial
    if (record_labels_) {
      forget_labels();
    } else {
      move_centers(recount());
    }
    labels_are_current_ = false;
  }

  /// All rows arrive in the next pass.
  void forget_labels() {
    record_labels_->values().assign(std::vector<Label>(points_.size(), -1));
    has_labels_ = false;
  }

  std::uint64_t hash_labels() {
    const MapReduceJob job{HashLabel{points_.holding, labelling().labels}, Sum<std::uint64_t>{}};
    return job.run(level_, Indices{{0, points_.size()}}).value();
  }

  /// Ranks may take different branches, which end in the same exchange.
  Changes recount() {
    if (auto* const recounter = dynamic_cast<Recounter*>(assigner_.get())) {
      const MapReduceJob job{Tiled{RecountShard{recounter}, {.runs_jobs = true}}, tally_of(k_, points_.columns)};
      return points_.visit([&](const auto& rows) { return job.accumulate(level_, rows, centers_); });
    }
    const MapReduceJob job{Recount{}, tally_of(k_, points_.columns)};
    return points_.visit([&](const auto& rows) { return job.accumulate(level_, rows, labelling()); });
  }

  Progress update(const Changes& changes, const Round& round) {
    if (labelled_by_.rows() > 0) {
      level_.backend().copy(labelled_by_.view().data(), centers_.view().data(), centers_.storage().bytes());
    }
    has_labels_ = true;
    const double long_step = long_step_in_tolerances * tolerance_ * round.share * round.share;
    RoundSummary summary = move_centers(changes, long_step);
    const bool rows_moved = summary.arrivals > 0;
    bool is_moving = summary.moving > 0;
    const auto count_anew = [&] {
      forget_totals();
      summary = move_centers(recount(), long_step);
      is_moving = is_moving || summary.moving > 0;
    };
    const bool catches_up = std::exchange(totals_lag_, is_lossy_ && !round.exact) && round.exact;
    if (catches_up) count_anew();
    // One recount mends the centres. If they were far off, a second mends the distances to them.
    for (int recounts = 0; recounts < 2 && summary.needs_recount(); ++recounts) count_anew();
    const bool refilled = summary.empty > 0 && refill_empty_clusters(summary.empty);
    labels_are_current_ = !rows_moved && !refilled && round.exact && !catches_up;

    if (!rows_moved && !refilled) return {.change = 0, .objective = summary.inertia};
    if (refilled || !(round.objective > 0)) return {.objective = summary.inertia, .needs_whole_pass = refilled};
    constexpr double above_zero = std::numeric_limits<double>::min();  // a fall may be lost in rounding
    const double fall = std::max(1 - summary.inertia / round.objective, above_zero);
    return {.change = fall <= tolerance_ && is_moving ? unsettled : fall, .objective = summary.inertia};
  }

  RoundSummary move_centers(const Changes& changes, double long_step = 0) {
    const ClusterTables tables{
        centers_.view(), sums_.view(), spare_.view(), clusters_.data(), changes.totals().matrix(masses).data(),
        long_step};
    const Rows<double> sums{.x = changes.totals().matrix(offset_sums), .y = {nullptr, k_, 0}};
    MapReduceJob{MoveCenters{}, Sum<RoundSummary>{}}.fold(level_, sums, tables, summary_);
    RoundSummary summary = peek(level_, summary_.totals().matrix().data(), 1)[0];
    broadcast(level_, summary);  // unlike processors round it differently, and collective calls hang on what it says
    if (summary.not_finite > 0) throw_bad_value(level_, points_);
    return summary;
  }

  /// Each cluster offers its farthest row, unless that is on its centre. Gives up to `count` of the farthest offers.
  Ranking farthest_rows(Norm norm, Index count) {
    const Labelling labelled = labelling();
    Buffer<double> distances{level_, points_.size(), Allocation::scratch};
    measure_distances(level_, points_, {labelled, norm, distances.data()});
    const OfferRow offer{points_.holding, points_.weights, labelled.labels, distances.data()};
    const auto offers = MapReduceJob{offer, Keyed<ArgMax<double>>{k_}}.run(level_, Indices{{0, points_.size()}});
    return highest({offers.value().data(), k_}, count);
  }

  /// The empty clusters, in order, move to the farthest rows. Returns whether there was any.
  bool refill_empty_clusters(Index empty) {
    const std::vector<Index> taken = indices_of(farthest_rows(Norm::squared_euclidean, empty));
    if (taken.empty()) return false;
    MatrixBuffer<double> found{level_, std::ssize(taken), centers_.columns(), Allocation::scratch};
    fetch_rows(level_, points_, taken, found.view().data());
    const View<const Cluster> clusters = peek(level_, clusters_.data(), k_);
    for (Index j = 0, used = 0; used < found.rows(); ++j) {
      if (clusters[j].mass.members > 0) continue;
      level_.backend().copy(centers_.view()[j].data(), found.view()[used++].data(),
                            found.columns() * Index{sizeof(double)});
    }
    return true;
  }

  /// A cluster stays empty if all squared distances are 0, which must mean that the rows lie on their centres.
  void check_for_underflow() {
    const Ranking farthest = farthest_rows(Norm::maximum, 1);
    if (!farthest.empty() && farthest[0].value < 1e-150) {
      detail::fail("rows differ by only ", farthest[0].value,
                   ", so their squared distances underflow; multiply the data by a constant");
    }
  }

  void forget_totals() {
    level_.backend().zero(sums_.view().data(), sums_.storage().bytes());
    level_.backend().zero(clusters_.data(), clusters_.bytes());
  }

  /// Collective, as labels may have migrated.
  Labelling labelling() {
    return {centers_.view(), record_labels_ ? record_labels_->values().data() : assigner_->labels().data()};
  }

  const LevelIn<S>& level_;
  Points points_;
  Index k_;
  MatrixBuffer<double> centers_;
  MatrixBuffer<double> sums_;
  MatrixBuffer<double> spare_;
  Buffer<Cluster> clusters_;
  Accumulator<S, Sum<RoundSummary>> summary_;
  std::unique_ptr<Assigner> assigner_;
  AssignRows map_;
  std::optional<PerRecord<Label>> record_labels_;  ///< in place of the assigner, if the loop goes block by block
  bool labels_are_current_ = false;                ///< no centre has moved since the rows were labelled
  bool has_labels_ = false;
  double tolerance_ = 0;
  bool is_lossy_ = false;
  bool totals_lag_ = false;           ///< a lossy exchange has held some of their changes back
  MatrixBuffer<double> labelled_by_;  ///< the centres of the last round's map; empty without a checkpoint
  std::uint64_t label_hash_ = 0;
};

}  // namespace

std::unique_ptr<Assigner> assigner_for(const Level& leaf, const Points& points, const AssignerOptions& options) {
  const auto make = [&](const auto& on, const auto& rows) { return make_assigner(on, rows, options); };
  try {
    if (!points.streams) return dispatch_points(leaf, points, make);
  } catch (const OutOfMemory&) {  // the rows fit, but not their rounded copy and bounds beside them
    leaf.backend().trim_scratch();
  }
  return std::make_unique<BlockwiseAssigner>(leaf, points);
}

double measure_distances(const Level& level, const Points& points, const Measurement& measurement) {
  return dispatch_points(level, points, [&](const auto& on, const auto& rows) {
    return MapReduceJob{MeasureDistance{}, Sum<double>{}}.run(on, rows, measurement).value();
  });
}

void check_room(const Level& level, const Points& points, const KMeansOptions& options) {
  const bool on_host = level.space() == Space::host;
  // Copies of the centres and their sums. A GPU holds most of them, and refuses what it has no room for.
  double tables = on_host ? 9 : 2;
  if (count_starts(options) > 1) tables += 1;
  if (level.ranks() > 1) tables += 2;
  if (on_host && options.loop.in_blocks()) tables += 12;
  if (!options.checkpoint.path.empty()) {
    tables += 1 + (level.rank() == 0 ? 3 * static_cast<double>(count_starts(options)) : 0);
  }
  const Index groups = std::min(divide_up(options.k, cpu::tuning::least_group), points.columns / 2 + 2);
  const bool has_margins = on_host && options.skip && !points.streams;
  const double margins = has_margins ? static_cast<double>(points.size()) * static_cast<double>(groups + 1) : 0;
  const double cells = static_cast<double>(options.k) * static_cast<double>(points.columns);
  detail::require_bytes(
      level, tables * cells * sizeof(double) + margins * sizeof(float), "the centres' tables",
      count_starts(options) > 1 && !options.checkpoint.path.empty() ? "lower k, or the restarts" : "lower k");
}

KMeansFit run_lloyd(const Level& level, const Points& points, MatrixBuffer<double> centers, const LoopOptions& loop,
                    bool skip, Checkpoint& checkpoint, const detail::WantsScore& wants_score) {
  return dispatch(level, [&]<Space S>(const LevelIn<S>& on) {
    return Lloyd<S>{on, points, std::move(centers), skip, loop.in_blocks()}.run(loop, checkpoint, wants_score);
  });
}

}  // namespace metamr::kmeans
