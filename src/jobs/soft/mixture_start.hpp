#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "jobs/kmeans/sample.hpp"
#include "jobs/soft/problem.hpp"
#include "metamr/core/random.hpp"

namespace metamr::soft {

/// Chooses a mixture's first state among k-means partitions, whose cells give the weights, centres and covariances.
/// The least inertia often does not lead to the best likelihood, so a short fit from each decides.
/// On many rows, the default start makes that choice on a sample, and only the winning centres meet all rows.
class MixtureStart {
 public:
  MixtureStart(const Problem& problem, const MixtureShape& shape, const MixtureSettings& settings)
      : MixtureStart(problem, shape, settings, problem.points, problem.weights) {}

  /// Collective. The result is in host memory.
  Mixture choose(Index restart) const {
    const Index size = sample_size();
    if (size == 0) return best_trial(restart).mixture;
    Mixture mixture = mixture_of(best_cells_of_sample(restart, size));
    if (is_locked(mixture)) loosen(mixture);
    return mixture;
  }

 private:
  static constexpr Index seeded_trials = 5;
  static constexpr Index trial_rounds = 40;
  static constexpr double trial_tolerance = 2e-5;
  static constexpr Index loosening_rounds = 10;
  static constexpr double loosening_shrinkage = 0.2;
  static constexpr Index least_sample = 2048;
  static constexpr Index sampled_per_component = 200;
  static constexpr Index most_sampled_values = Index{1} << 23;

  struct Trial {
    Partition cells;
    Mixture mixture;
  };

  /// `settings` have the weight of these rows.
  MixtureStart(const Problem& problem, const MixtureShape& shape, MixtureSettings settings, const Points& points,
               const kmeans::WeightSummary& weights)
      : problem_(problem), shape_(shape), settings_(std::move(settings)), points_(points), weights_(weights) {}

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

  Partition best_cells_of_sample(Index restart, Index size) const {
    const std::uint64_t seed = random_bits(~problem_.seeding.seed, restart);
    const kmeans::Sample sample = kmeans::draw_sample(problem_.level, points_, weights_, shape_.k, size, seed);
    const MixtureSettings settings{sample.weight, settings_.floors, settings_.may_widen};
    return MixtureStart{problem_, shape_, settings, sample.points, sample.summary}.best_trial(restart).cells;
  }

  Trial best_trial(Index restart) const {
    std::vector<double> inertias;
    std::optional<Trial> best;
    double best_likelihood = 0;
    bool loosens = false;
    for (Index trial = 0; trial < trials() && (trial == 0 || problem_.has_time()); ++trial) {
      const Partition cells = partition(restart, trial);
      const auto is_same = [&](double inertia) { return std::fabs(inertia - cells.inertia) <= 1e-10 * inertia; };
      if (std::ranges::any_of(inertias, is_same) || (trial > 0 && !problem_.has_time())) continue;
      inertias.push_back(cells.inertia);
      Mixture mixture = mixture_of(cells);
      if (trial == 0) loosens = is_locked(mixture);
      if (trial == 0 && !loosens) {  // it needs no rounds unless it gets a rival
        best = {cells, std::move(mixture)};
        continue;
      }
      if (inertias.size() == 2 && !loosens) best_likelihood = run(best->mixture, trial_rounds);
      const double likelihood = loosens ? loosen(mixture) : run(mixture, trial_rounds);
      if (trial > 0 && !kmeans::beats(likelihood, best_likelihood, kmeans::Best::greatest)) continue;
      best_likelihood = likelihood;
      best = {cells, std::move(mixture)};
    }
    return std::move(*best);
  }

  Index trials() const { return init_ == KMeansInit::parallel ? seeded_trials : init_ == KMeansInit::random ? 1 : 2; }

  /// Centres that the user chose may suit a mixture better than k-means, so their own cells are tried too.
  Partition partition(Index restart, Index trial) const {
    const std::vector<double> seeds =
        kmeans::draw_centers(problem_.level, points_, weights_, problem_.seeding, restart * trials() + trial)
            .to_vector();
    const bool is_chosen = init_ == KMeansInit::first || init_ == KMeansInit::given;
    return partition_from(problem_.level, points_, seeds, is_chosen && trial == 0 ? 0 : k_means_rounds);
  }

  /// Components that are all alike and very narrow give each row to its nearest centre, so one round measures the
  /// cells.
  Mixture mixture_of(const Partition& cells) const {
    const ColumnMoments& moments = problem_.moments;
    const double scale = std::ranges::max(moments.variance) + cells.inertia / moments.weight;
    const double narrow = std::max(1e-60 * (scale > 0 ? scale : 1), 1e-300);
    Mixture mixture{host_, shape_};
    const Components<double> model = mixture.view();
    std::ranges::fill(model.weights, 1 / static_cast<double>(shape_.k));
    mixture.origins.storage().assign(cells.centers);
    mixture.centers.storage().assign(cells.centers);
    for (Index j = 0; j < shape_.k; ++j) {
      for (Index c = 0; c < shape_.columns; ++c) model.covariances[j][shape_.variance_at(c)] = narrow;
    }
    derive(mixture);
    run(mixture, 1, &mixture);

    for (Index j = 0; j < shape_.k; ++j) {
      if (model.covariances[j][0] != narrow) continue;  // else its cell is empty, or too far to be measured
      for (Index c = 0; c < shape_.columns; ++c)
        model.covariances[j][shape_.variance_at(c)] = moments.variance[c] + settings_.floors[c];
    }
    derive(mixture);
    return mixture;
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
        if (hardly_varies && own[c] <= 1.001 * settings_.floors[c]) ++locks;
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
