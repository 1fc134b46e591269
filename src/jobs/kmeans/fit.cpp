#include <utility>

#include "jobs/dispatch.hpp"
#include "jobs/kmeans/restarts.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/model_support.hpp"
#include "metamr/core/random.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/kmeans.hpp"

namespace metamr {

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

    const auto fit_from = [&](Index restart) {
      checkpoint.stage(detail::text("start", restart));
      Buffer<double> start = checkpoint.resumes()
                                 ? Buffer<double>{level, options.k * data.columns()}
                                 : kmeans::choose_start(on, rows, weights, options, random_bits(options.seed, restart));
      if (level.space() == Space::host) level.backend().trim_scratch();  // what the start needed for each row
      KMeansFit fit = kmeans::run_lloyd(on, rows, std::move(start), options.loop, options.skip, checkpoint);
      fit.report.objective = fit.inertia;
      return fit;
    };
    KMeansFit best = kmeans::best_of_starts(level, meter, kmeans::count_starts(options), kmeans::Best::least, fit_from);
    best.model.schema = kmeans::features_of(data.schema());
    return best;
  });
}

template KMeansFit fit_kmeans(const Level&, const Dataset<float>&, const KMeansOptions&);
template KMeansFit fit_kmeans(const Level&, const Dataset<double>&, const KMeansOptions&);

}  // namespace metamr
