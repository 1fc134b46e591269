#include <utility>

#include "jobs/dispatch.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/model_support.hpp"
#include "metamr/core/random.hpp"
#include "metamr/data/load.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/kmeans.hpp"

namespace metamr {
namespace {

using detail::fail;

/// The candidates of a start, a few for each cluster, must fit 32-bit labels too.
constexpr Index most_clusters = Index{1} << 28;

void check_problem(Index columns, const KMeansOptions& options) {
  if (columns == 0) fail("there are no feature columns to cluster");
  if (options.k < 1 || options.k > most_clusters) fail("k must be from 1 to ", most_clusters, ", not ", options.k);
  if (options.restarts < 1) fail("a fit needs at least one start, not ", options.restarts);
  if (options.init != KMeansInit::given) {
    if (!options.centers.empty()) fail("centres are given, so init must be KMeansInit::given");
    return;
  }
  if (std::ssize(options.centers) != options.k * columns) {
    fail("the given centres have ", options.centers.size(), " values, not ", options.k, " rows of ", columns);
  }
  if (!detail::all_finite(options.centers)) fail("a given centre is not finite");
}

void check_enough_rows(const kmeans::Weights& weights, Index k) {
  if (weights.positive >= k) return;
  fail("cannot make ", k, k == 1 ? " cluster" : " clusters", " of ", weights.positive,
       weights.positive == 1 ? " row" : " rows", weights.positive < weights.rows ? " with a weight above 0" : "",
       "; lower k, or give more rows");
}

Schema features_of(Schema schema) {
  schema.targets.clear();
  schema.classes.clear();
  for (Index& role : schema.roles) role = role == feature_role ? role : unused_role;
  return schema;
}

/// Starts that end in the same clusters differ by rounding, which must not make the winner hang on the rank count.
bool beats(const KMeansFit& later, const KMeansFit& earlier) { return later.inertia < earlier.inertia * (1 - 1e-12); }

void add_counts(RankReport& sum, const RankReport& more) {
  sum.records += more.records;
  sum.moves += more.moves;
  sum.records_given += more.records_given;
  sum.records_taken += more.records_taken;
}

}  // namespace

template <class T>
KMeansFit fit_kmeans(const Level& level, const Dataset<T>& data, const KMeansOptions& options) {
  return detail::dispatch(level, [&](const auto& on) {
    const Meter meter{level};
    check_problem(data.columns(), options);
    const std::vector<Setting> settings{{"job", "kmeans"},
                                        {"k", options.k},
                                        {"init", options.init},
                                        {"centers", options.centers},
                                        {"restarts", options.restarts},
                                        {"seed", options.seed}};
    check_agreement(level, settings);
    const Rows<T> rows = data.records(on).without_targets();
    const kmeans::Weights weights = kmeans::survey_weights(on, rows, data.rows());
    check_enough_rows(weights, options.k);
    Checkpoint checkpoint = kmeans::open_checkpoint(on, rows, options.checkpoint, settings);

    const bool seeded = options.init == KMeansInit::parallel || options.init == KMeansInit::random;
    KMeansFit best;
    RankReport counts;
    for (Index restart = 0; restart < (seeded ? options.restarts : 1); ++restart) {
      checkpoint.stage(detail::text("start", restart));
      Buffer<double> start = checkpoint.resumes()
                                 ? Buffer<double>{level, options.k * data.columns()}
                                 : kmeans::choose_start(on, rows, weights, options, random_bits(options.seed, restart));
      if (level.space() == Space::host) level.backend().trim_scratch();  // what the start needed for each row
      KMeansFit fit = kmeans::run_lloyd(on, rows, std::move(start), options.loop, options.skip, checkpoint);
      add_counts(counts, fit.report.ranks[level.rank()]);
      const StopReason reason = fit.report.reason;
      if (restart == 0 || beats(fit, best)) best = std::move(fit);
      if (reason == StopReason::interrupted) best.report.reason = reason;
      if (reason == StopReason::callback || reason == StopReason::interrupted) break;
    }

    best.model.schema = features_of(data.schema());
    best.report.ranks[level.rank()] = counts;
    meter.cover(best.report);
    best.report.objective = best.inertia;
    return best;
  });
}

template KMeansFit fit_kmeans(const Level&, const Dataset<float>&, const KMeansOptions&);
template KMeansFit fit_kmeans(const Level&, const Dataset<double>&, const KMeansOptions&);

}  // namespace metamr
