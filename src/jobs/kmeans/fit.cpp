#include <utility>

#include "jobs/dispatch.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/model_support.hpp"
#include "metamr/core/random.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/kmeans.hpp"

namespace metamr {
namespace {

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
  return detail::dispatch(level, [&, options = detail::with_limits(options)](const auto& on) {
    const Meter meter{level};
    if (std::holds_alternative<Async>(options.loop.sync)) {
      detail::fail("k-means sums offsets from the present centres, which a late rank lacks: use Fsp, not Async");
    }
    const Rows<T> rows = data.records(on).without_targets();
    std::vector<Setting> settings{{"job", "kmeans"}, {"restarts", options.restarts}};
    const kmeans::Weights weights = kmeans::check_problem(on, rows, data.rows(), options, settings);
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

    best.model.schema = kmeans::features_of(data.schema());
    best.report.ranks[level.rank()] = counts;
    meter.cover(best.report);
    best.report.objective = best.inertia;
    return best;
  });
}

template KMeansFit fit_kmeans(const Level&, const Dataset<float>&, const KMeansOptions&);
template KMeansFit fit_kmeans(const Level&, const Dataset<double>&, const KMeansOptions&);

}  // namespace metamr
