#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "jobs/bad_values.hpp"
#include "jobs/kmeans/block_labels.hpp"
#include "jobs/kmeans/move_centers.hpp"
#include "jobs/kmeans/ranking.hpp"
#include "jobs/kmeans/row_maps.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/per_record.hpp"

namespace metamr::kmeans {

/// The tile map of a round. Its one tile is the assigner's whole shard, or without one, any block.
struct AssignRows {
  Assigner* assigner;
  bool skip;

  template <Space S, class T>
  void assign(const LevelIn<S>& leaf, const Rows<T>& rows, View<const double> centers,
              const Totals<Tally, std::byte>* changes) const {
    const MatrixView<const double> matrix{centers.data(), centers.size() / rows.x.columns(), rows.x.columns()};
    assigner != nullptr ? assigner->assign(matrix, changes) : label_block(leaf, rows, matrix, skip, changes);
  }

  template <class AnyTile>
  void operator()(const AnyTile& tile, View<const double> centers) const {
    const Totals<Tally, std::byte> changes = tile.totals();
    assign(tile.level(), tile.records(), centers, &changes);
  }
};

/// Into a Sum, which wraps.
struct HashLabel {
  template <class T>
  METAMR_HD std::uint64_t operator()(const Row<T>& row, const Labelling& state) const {
    return random_bits(row.index, state.labels[row.position]);
  }
};

/// One run from one start. Ranks exchange only what a round changes, and each keeps the running totals.
template <Space S, class T>
class Lloyd {
  using Changes = Accumulator<S, Tally>;

 public:
  Lloyd(const LevelIn<S>& level, const Rows<T>& rows, Buffer<double> centers, bool skip, bool in_blocks)
      : level_(level),
        rows_(rows),
        columns_(rows.x.columns()),
        k_(centers.size() / columns_),
        centers_(std::move(centers)),
        sums_(level, centers_.size(), Allocation::scratch),
        spare_(level, centers_.size(), Allocation::scratch),
        clusters_(level, k_, Allocation::scratch),
        census_(level, Sum<Census>{}, typename Accumulator<S, Sum<Census>>::Unset{}),
        assigner_(in_blocks ? nullptr : assigner_for(level.local(), rows, {.clusters = k_, .skip = skip})),
        map_{assigner_.get(), skip} {
    if (in_blocks) {
      rows_ = roaming_labels_.emplace(level, rows.size()).attach(rows);
      forget_labels();
    }
    forget_totals();
  }

  KMeansFit run(const LoopOptions& loop, Checkpoint& checkpoint) {
    tolerance_ = loop.limits().tolerance;
    is_lossy_ = loop.exchange.is_lossy() && level_.ranks() > 1;
    totals_lag_ = is_lossy_ && checkpoint.resumes();
    if (checkpoint.saves()) keep_in(checkpoint);
    const MapReduceJob job{Tiled{map_, {.runs_jobs = true}}, tally_of(k_, columns_)};
    const auto step = [this](const Changes& changes, Buffer<double>& /*centers*/, const Round& round) {
      return update(changes, round);
    };
    KMeansFit fit{.report = iterate(level_, job, rows_, centers_, OnHost{step}, loop, checkpoint)};

    for (const Cluster& cluster : peek(level_, clusters_.data(), k_)) fit.sizes.push_back(cluster.mass.members);
    const auto add_to_sizes = [&](const Changes& more) {
      const View<const Mass> changes = peek(level_, more.totals().matrix(masses).data(), k_);
      for (Index j = 0; j < k_; ++j) fit.sizes[j] += changes[j].members;
    };
    if (!labels_are_current_ || roaming_labels_) add_to_sizes(job.accumulate(level_, rows_, centers_));
    if (level_.ranks() > 1 &&
        (fit.report.reason == StopReason::callback || fit.report.reason == StopReason::time_limit)) {
      fit.sizes.assign(k_, 0);  // the ranks that did not ask to stop have moved rows in a round that never counted
      add_to_sizes(recount());
    }
    fit.labels = {level_, rows_.size(), Allocation::scratch};
    if (rows_.size() > 0) level_.backend().copy(fit.labels.data(), labelling().labels, fit.labels.bytes());
    fit.inertia = MapReduceJob{AddInertia{}, Sum<double>{}}.run(level_, rows_, labelling()).value();
    if (!std::isfinite(fit.inertia)) detail::explain_bad_sum(level_, rows_);
    if (fit.report.converged() && std::ranges::min(fit.sizes) == 0) check_for_underflow();
    fit.model = {.columns = columns_, .centers = centers_.to_vector()};
    return fit;
  }

 private:
  /// One wide cluster can hold nearly all the inertia. So a fall within the tolerance counts only if no centre's
  /// squared step, relative to its own cluster, was above this many tolerances.
  static constexpr double long_step_in_tolerances = 10;

  /// Labels and bounds are not saved: the centres that gave the labels give them again.
  void keep_in(Checkpoint& checkpoint) {
    labelled_by_ = {level_, centers_.size()};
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
    map_.assign(level_.local(), rows_, labelled_by_.view(), nullptr);
    if (hash_labels() == label_hash_) return;
    forget_totals();  // another processor has settled a near tie the other way, or the rounds were partial
    if (roaming_labels_) {
      forget_labels();
    } else {
      move_centers(recount());
    }
    labels_are_current_ = false;
  }

  /// All rows arrive in the next pass.
  void forget_labels() {
    roaming_labels_->values().assign(std::vector<Label>(rows_.size(), -1));
    has_labels_ = false;
  }

  std::uint64_t hash_labels() {
    return MapReduceJob{HashLabel{}, Sum<std::uint64_t>{}}.run(level_, rows_, labelling()).value();
  }

  Changes recount() { return MapReduceJob{Recount{}, tally_of(k_, columns_)}.accumulate(level_, rows_, labelling()); }

  Progress update(const Changes& changes, const Round& round) {
    if (labelled_by_.size() > 0) level_.backend().copy(labelled_by_.data(), centers_.data(), centers_.bytes());
    has_labels_ = true;
    const double long_step = long_step_in_tolerances * tolerance_ * round.share * round.share;
    Census census = move_centers(changes, long_step);
    const bool rows_moved = census.arrivals > 0;
    bool is_restless = census.restless > 0;
    const auto count_anew = [&] {
      forget_totals();
      census = move_centers(recount(), long_step);
      is_restless = is_restless || census.restless > 0;
    };
    const bool catches_up = std::exchange(totals_lag_, is_lossy_ && !round.exact) && round.exact;
    if (catches_up) count_anew();
    // One recount mends the centres. If they were far off, a second mends the distances to them.
    for (int recounts = 0; recounts < 2 && census.needs_recount(); ++recounts) count_anew();
    const bool refilled = census.empty > 0 && refill_empty_clusters(census.empty);
    labels_are_current_ = !rows_moved && !refilled && round.exact && !catches_up;

    if (!rows_moved && !refilled) return {.change = 0, .objective = census.inertia};
    if (refilled || !(round.objective > 0)) return {.objective = census.inertia, .needs_whole_pass = refilled};
    constexpr double above_zero = std::numeric_limits<double>::min();  // a fall may be lost in rounding
    const double fall = std::max(1 - census.inertia / round.objective, above_zero);
    return {.change = fall <= tolerance_ && is_restless ? unsettled : fall, .objective = census.inertia};
  }

  Census move_centers(const Changes& changes, double long_step = 0) {
    const ClusterTables tables{{centers_.data(), k_, columns_},        {sums_.data(), k_, columns_},
                               {spare_.data(), k_, columns_},          clusters_.data(),
                               changes.totals().matrix(masses).data(), long_step};
    const Rows<double> sums{.x = changes.totals().matrix(offset_sums), .y = {nullptr, k_, 0}};
    MapReduceJob{MoveCenters{}, Sum<Census>{}}.fold(level_, sums, tables, census_);
    Census census = peek(level_, census_.totals().matrix().data(), 1)[0];
    broadcast(level_, census);  // unlike processors round it differently, and collective calls hang on what it says
    if (census.not_finite > 0) detail::explain_bad_sum(level_, rows_);
    return census;
  }

  /// Each cluster offers its farthest row, and the empty ones, in order, move to the farthest offers.
  /// Returns whether there was any: a row on its centre is none.
  bool refill_empty_clusters(Index empty) {
    const auto farthest = MapReduceJob{OfferFarthest{}, Keyed<ArgMax<double>>{k_}}.run(level_, rows_, labelling());
    const Indexed<double>* const offers = farthest.value().data();
    const std::vector<Index> taken = indices_of(leaders({offers, offers + k_}, empty));
    if (taken.empty()) return false;
    Buffer<double> found{level_, std::ssize(taken) * columns_, Allocation::scratch};
    fetch_rows(level_, rows_, taken, found.data());
    const View<const Cluster> clusters = peek(level_, clusters_.data(), k_);
    for (Index j = 0, used = 0; used < found.size(); ++j) {
      if (clusters[j].mass.members > 0) continue;
      level_.backend().copy(centers_.data() + j * columns_, found.data() + used, columns_ * Index{sizeof(double)});
      used += columns_;
    }
    return true;
  }

  /// A cluster stays empty if all squared distances are 0, which must mean that the rows lie on their centres.
  void check_for_underflow() {
    const double offset = MapReduceJob{LargestOffset{}, Max<double>{}}.run(level_, rows_, labelling()).value();
    if (offset > 0 && offset < 1e-150) {
      detail::fail("rows differ by only ", offset,
                   ", so their squared distances underflow; multiply the data by a constant");
    }
  }

  void forget_totals() {
    level_.backend().zero(sums_.data(), sums_.bytes());
    level_.backend().zero(clusters_.data(), clusters_.bytes());
  }

  /// Collective, as labels may have migrated.
  Labelling labelling() {
    return {{centers_.data(), k_, columns_},
            roaming_labels_ ? roaming_labels_->values().data() : assigner_->labels().data()};
  }

  const LevelIn<S>& level_;
  Rows<T> rows_;
  Index columns_;
  Index k_;
  Buffer<double> centers_;
  Buffer<double> sums_;
  Buffer<double> spare_;
  Buffer<Cluster> clusters_;
  Accumulator<S, Sum<Census>> census_;
  std::unique_ptr<Assigner> assigner_;
  AssignRows map_;
  std::optional<PerRecord<Label>> roaming_labels_;  ///< in place of the assigner, if the loop goes block by block
  bool labels_are_current_ = false;                 ///< no centre has moved since the rows were labelled
  bool has_labels_ = false;
  double tolerance_ = 0;
  bool is_lossy_ = false;
  bool totals_lag_ = false;     ///< a lossy exchange has held some of their changes back
  Buffer<double> labelled_by_;  ///< the centres of the last round's map; empty without a checkpoint
  std::uint64_t label_hash_ = 0;
};

template <Space S, class T>
Checkpoint open_checkpoint(const LevelIn<S>& level, const Rows<T>& rows, const CheckpointOptions& options,
                           const std::vector<Setting>& settings) {
  return {level, rows, options, settings};
}

template <Space S, class T>
KMeansFit run_lloyd(const LevelIn<S>& level, const Rows<T>& rows, Buffer<double> centers, const LoopOptions& loop,
                    bool skip, Checkpoint& checkpoint) {
  return Lloyd<S, T>{level, rows, std::move(centers), skip, loop.in_blocks()}.run(loop.for_changes(), checkpoint);
}

#define METAMR_KMEANS_LLOYD(S, T)                                                                             \
  template std::unique_ptr<Assigner> assigner_for(const LevelIn<S>&, const Rows<T>&, const AssignerOptions&); \
  template Checkpoint open_checkpoint(const LevelIn<S>&, const Rows<T>&, const CheckpointOptions&,            \
                                      const std::vector<Setting>&);                                           \
  template KMeansFit run_lloyd(const LevelIn<S>&, const Rows<T>&, Buffer<double>, const LoopOptions&, bool, Checkpoint&)

}  // namespace metamr::kmeans
