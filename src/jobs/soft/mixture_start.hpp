#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "jobs/kmeans/sample.hpp"
#include "jobs/soft/merge_cells.hpp"
#include "jobs/soft/problem.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"

namespace metamr::soft {

/// Chooses a mixture's first state among k-means partitions, whose cells give the weights, centres and covariances.
/// The least inertia often does not lead to the best likelihood, so a short fit from each decides.
/// On many rows, the default start makes that choice on a sample, and only the winning centres meet all rows.
/// Under a time limit it begins no pass that cannot end.
class MixtureStart {
 public:
  MixtureStart(const Problem& problem, const MixtureShape& shape, const MixtureSettings& settings)
      : MixtureStart(problem, shape, settings, problem.points, problem.weights) {}

  /// Collective. The result is in host memory.
  Mixture choose(Index restart) const {
    const Index size = sample_size();
    std::vector<Partition> tried;
    if (size == 0) return best_trial(restart, tried).mixture;
    Trial sampled = best_trial_on_sample(restart, size, tried);
    if (!sampled.cells || !has_time()) return std::move(sampled.mixture);
    Trial best{sampled.cells, mixture_of(*sampled.cells)};
    if (has_time() && is_locked(best.mixture)) {
      loosen(best.mixture);
    } else if (has_spikes(sampled.mixture)) {
      for (const Partition& cells : tried) {
        if (cells.inertia == sampled.cells->inertia || !has_time()) continue;
        Trial rival{cells, mixture_of(cells)};
        if (beats(rival, best, 0)) best = std::move(rival);
      }
    }
    return std::move(best.mixture);
  }

  /// Local. Components of equal weight, each as wide as all rows together.
  Mixture around(const std::vector<double>& centers) const {
    std::vector<double> variances(shape_.columns);
    for (Index c = 0; c < shape_.columns; ++c) variances[c] = overall_variance(c);
    return alike_around(centers, variances);
  }

 private:
  static constexpr Index seeded_trials = 5;
  static constexpr Index trial_cells = 6'000'000;  ///< rows × k × columns, of all diagonal trials together
  static constexpr Index hasty_k_means_rounds = 20;
  static constexpr Index trial_rounds = 40;
  static constexpr double trial_tolerance = 2e-5;
  static constexpr double stray_share = 0.05;  ///< of an even one
  static constexpr double tails_margin = 0.2;  ///< of the likelihood: less is not worth losing small far groups
  static constexpr Index loosening_rounds = 10;
  static constexpr double loosening_shrinkage = 0.2;
  static constexpr Index least_sample = 2048;
  static constexpr Index sampled_per_component = 200;
  static constexpr Index most_sampled_values = Index{1} << 23;

  struct Trial {
    std::optional<Partition> cells;  ///< none if the mixture has left them behind
    Mixture mixture;
    std::optional<double> likelihood{};  ///< after the trial's rounds, which it needs only if it gets a rival
  };

  /// `settings` have the weight of these rows.
  MixtureStart(const Problem& problem, const MixtureShape& shape, MixtureSettings settings, const Points& points,
               const kmeans::WeightSummary& weights)
      : problem_(problem), shape_(shape), settings_(std::move(settings)), points_(points), weights_(weights) {}

  /// For a round on these rows, which takes about twice as long as scoring them.
  bool has_time() const {
    const double share = static_cast<double>(weights_.rows) / static_cast<double>(problem_.weights.rows);
    Deadline::has_passed(2 * share * problem_.pass_seconds());
    return problem_.has_time();
  }

  /// 0 for no sample. It grows as the root of the rows, so that a group which its first, even draw misses is too small
  /// to crowd other far groups out of the second.
  Index sample_size() const {
    const Index each = std::max(sampled_per_component, shape_.covariance == Covariance::full ? 8 * shape_.columns : 0);
    const auto by_rows = static_cast<Index>(8 * std::sqrt(static_cast<double>(weights_.positive)));
    const Index size =
        std::min(std::max({least_sample, each * shape_.k, by_rows}), most_sampled_values / shape_.columns);
    const bool serves = init_ == KMeansInit::parallel && 2 * size <= weights_.positive && 4 * size >= each * shape_.k;
    return serves ? size : 0;
  }

  Trial best_trial_on_sample(Index restart, Index size, std::vector<Partition>& tried) const {
    const std::uint64_t seed = random_bits(~problem_.seeding.seed, restart);
    const kmeans::Sample sample = kmeans::draw_sample(problem_.level, points_, weights_, shape_.k, size, seed);
    const MixtureSettings settings{sample.weight, settings_.floors, settings_.may_widen};
    return MixtureStart{problem_, shape_, settings, sample.points, sample.summary}.best_trial(restart, tried);
  }

  /// Adds each different partition to `tried`.
  Trial best_trial(Index restart, std::vector<Partition>& tried) const {
    const bool is_seeded = init_ == KMeansInit::parallel;
    const Index count = trials();
    const bool is_hasty = is_seeded && count < seeded_trials;
    SeedingOptions seeding = problem_.seeding;
    if (is_hasty) seeding.k += spare_centers();
    const kmeans::Choices choices{is_seeded ? count : 1, is_hasty ? careful_breadth() : 1};
    const std::vector<double> seeds =
        kmeans::draw_centers(problem_.level, points_, weights_, seeding, restart, choices).to_vector();
    const auto seeds_of = [&, size = seeding.k * shape_.columns](Index trial) {
      const auto first = seeds.begin() + (is_seeded ? trial * size : 0);
      return std::vector<double>(first, first + size);
    };

    std::optional<Trial> best;
    bool loosens = false;
    for (Index trial = 0; trial < count && has_time(); ++trial) {
      // Centres that the user chose may suit a mixture better than k-means, so their own cells are tried too.
      const bool stays = trial == 0 && (init_ == KMeansInit::first || init_ == KMeansInit::given);
      const Index rounds = stays ? 0 : is_hasty ? hasty_k_means_rounds : k_means_rounds;
      const Partition cells = partition_from(problem_.level, points_, without_spares(seeds_of(trial)), rounds);
      const auto is_same = [&](const Partition& old) {
        return std::fabs(old.inertia - cells.inertia) <= 1e-10 * old.inertia;
      };
      if (std::ranges::any_of(tried, is_same) || !has_time()) continue;
      tried.push_back(cells);
      Trial next{cells, mixture_of(cells)};
      if (!best) loosens = is_locked(next.mixture);
      if (has_time() && loosens) next.likelihood = loosen(next.mixture);
      if (!best || beats(next, *best, 0)) best = std::move(next);
    }
    if (!best) return {{}, around({seeds.begin(), seeds.begin() + shape_.k * shape_.columns})};
    if (is_seeded && !loosens && has_strays(best->mixture)) try_for_tails(restart, *best);
    return std::move(*best);
  }

  Index trials() const {
    if (init_ != KMeansInit::parallel) return init_ == KMeansInit::random ? 1 : 2;
    if (shape_.covariance == Covariance::full) return seeded_trials;
    return std::clamp<Index>(trial_cells / weights_.rows / (shape_.k * shape_.columns), 1, seeded_trials);
  }

  /// Of a seeding with few rivals. In many columns, only about two in k of its draws hit the last group without a
  /// centre.
  Index careful_breadth() const { return std::clamp<Index>(shape_.k / 2, 6, 32); }

  /// Even so, a seeding gives some group two centres, and another none. With spare ones it reaches all groups.
  Index spare_centers() const {
    constexpr Index most_merged = 256;
    return shape_.k > most_merged ? 0 : std::min(shape_.k / 8 + 2, weights_.positive - shape_.k);
  }

  std::vector<double> without_spares(const std::vector<double>& seeds) const {
    if (std::ssize(seeds) == shape_.k * shape_.columns) return seeds;
    std::vector<double> centers = merge_cells(partition_from(problem_.level, points_, seeds, 2), shape_.k);
    broadcast(problem_.level, centers);  // unlike processors could settle a tie differently
    return centers;
  }

  bool beats(Trial& rival, Trial& holder, double margin) const {
    for (Trial* const trial : {&holder, &rival}) {
      if (!has_time()) return false;
      if (!trial->likelihood) trial->likelihood = run(trial->mixture, trial_rounds);
    }
    return kmeans::beats(*rival.likelihood - margin, *holder.likelihood, kmeans::Best::greatest);
  }

  /// Whether a variance is hardly more than the column's floor.
  bool is_floor(double variance, Index column) const { return variance <= 1.001 * settings_.floors[column]; }

  /// Whether a column that varies is constant in some cell. That decides the likelihood, and one row that the sample
  /// lacks undoes it, so the sample cannot rank such partitions.
  bool has_spikes(const Mixture& mixture) const {
    for (Index j = 0; j < shape_.k && shape_.covariance != Covariance::full; ++j) {
      for (Index c = 0; c < shape_.columns; ++c) {
        if (is_floor(mixture.covariances.view()[j][c], c) && !is_floor(problem_.moments.variance[c], c)) return true;
      }
    }
    return false;
  }

  bool has_strays(const Mixture& mixture) const {
    return std::ranges::min(mixture.weights.view()) * static_cast<double>(shape_.k) < stray_share;
  }

  /// With heavy tails, k-means spends its centres on the few farthest rows, and no round frees them. Components that
  /// start at typical rows instead grow to the widths of both the bulk and the tails.
  void try_for_tails(Index restart, Trial& best) const {
    if (!has_time()) return;
    const SeedingOptions typical{.k = shape_.k, .init = KMeansInit::random, .seed = ~problem_.seeding.seed};
    const std::vector<double> rows =
        kmeans::draw_centers(problem_.level, points_, weights_, typical, restart).to_vector();
    Trial rival{{}, mixture_of({rows, best.cells->inertia})};
    if (!has_time()) return;
    rival.likelihood = run(rival.mixture, trial_rounds, &rival.mixture);
    if (beats(rival, best, tails_margin)) best = std::move(rival);
  }

  /// Components that are all alike and very narrow give each row to its nearest centre, so one round measures the
  /// cells.
  Mixture mixture_of(const Partition& cells) const {
    const ColumnMoments& moments = problem_.moments;
    const double scale = std::ranges::max(moments.variance) + cells.inertia / moments.weight;
    const double narrow = std::max(1e-60 * (scale > 0 ? scale : 1), 1e-300);
    Mixture mixture = alike_around(cells.centers, std::vector<double>(shape_.columns, narrow));
    run(mixture, 1, &mixture);
    bool has_widened = false;
    for (Index j = 0; j < shape_.k; ++j) {
      if (mixture.covariances.view()[j][0] != narrow) continue;
      widen(mixture, j);  // its cell is empty, or too far to be measured
      has_widened = true;
    }
    if (has_widened) derive(mixture);
    return mixture;
  }

  /// With the same weight, and these variances along the columns.
  Mixture alike_around(const std::vector<double>& centers, const std::vector<double>& variances) const {
    Mixture mixture{host_, shape_};
    const Components<double> model = mixture.view();
    const double weight = 1 / static_cast<double>(shape_.k);
    double log_determinant = 0;
    for (const double variance : variances) log_determinant += std::log(variance);
    std::ranges::fill(model.weights, weight);
    std::ranges::fill(model.log_peaks, shape_.log_peak(weight, log_determinant));
    mixture.origins.storage().assign(centers);
    mixture.centers.storage().assign(centers);
    for (Index j = 0; j < shape_.k; ++j) {
      for (Index c = 0; c < shape_.columns; ++c) {
        const double variance = model.covariances[j][shape_.variance_at(c)] = variances[c];
        model.factors[j][shape_.variance_at(c)] =
            1 / (shape_.covariance == Covariance::full ? std::sqrt(variance) : variance);
      }
    }
    return mixture;
  }

  double overall_variance(Index column) const { return problem_.moments.variance[column] + settings_.floors[column]; }

  void widen(Mixture& mixture, Index j) const {
    for (Index c = 0; c < shape_.columns; ++c)
      mixture.covariances.view()[j][shape_.variance_at(c)] = overall_variance(c);
  }

  /// A column that hardly varies, such as a pixel at the edge, has a low floor and is constant in many a cell by
  /// chance. There it outweighs the others, and shuts out every row with another value for good. If cells have several,
  /// the first rounds draw each component's variances towards their mean.
  bool is_locked(const Mixture& mixture) const {
    if (shape_.covariance == Covariance::full) return false;
    const auto model = mixture.view();
    Index locks = 0;
    for (Index j = 0; j < shape_.k; ++j) {
      const View<const double> own = model.covariances[j];
      const double usual = std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(shape_.columns);
      for (Index c = 0; c < shape_.columns; ++c) {
        const double overall = problem_.moments.variance[c];
        const bool hardly_varies = overall > settings_.floors[c] && overall < std::min(usual / 100, 1.0);
        if (hardly_varies && is_floor(own[c], c)) ++locks;
      }
    }
    return locks >= 3 * shape_.k;
  }

  double loosen(Mixture& mixture) const { return run(mixture, loosening_rounds, &mixture, loosening_shrinkage); }

  /// Returns the mean log-likelihood in the last round. `end`, unless it is null, gets the state after that.
  double run(const Mixture& start, Index rounds, Mixture* end = nullptr, double shrinkage = 0) const {
    Mixture state{problem_.level, start};
    MixtureSettings settings = settings_;
    settings.shrinkage = shrinkage;
    Checkpoint none;
    const LoopOptions loop{.rounds = rounds, .tolerance = trial_tolerance};
    const double likelihood = iterate_mixture(problem_.level, points_, settings, state, {loop, none}).objective;
    if (end != nullptr) end->assign(state);
    return likelihood;
  }

  const Problem& problem_;
  KMeansInit init_ = problem_.seeding.init;
  MixtureShape shape_;
  MixtureSettings settings_;
  Points points_;
  kmeans::WeightSummary weights_;
  Cpu host_{{.threads = 1}};
};

}  // namespace metamr::soft
