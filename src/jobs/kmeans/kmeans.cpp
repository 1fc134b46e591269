#include "metamr/jobs/kmeans.hpp"

#include <utility>

#include "jobs/kmeans/model.hpp"
#include "jobs/kmeans/problem.hpp"

namespace metamr {
namespace {

/// Collective. A fit of no rounds.
KMeansFit label_by(const Level& level, const kmeans::Points& points, MatrixBuffer<double> centers) {
  Checkpoint none;
  return kmeans::run_lloyd(level, points, std::move(centers), {.rounds = 0}, false, none);
}

template <class T>
KMeansFit label_rows(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  return level.guard([&] {
    kmeans::check_centers(model.centers, model.columns);
    detail::check_count(data.columns(), model.columns, "feature columns");
    const kmeans::Points points{data.records(level)};
    kmeans::summarise_weights(level, points, data.rows());
    kmeans::check_room(level, points, {.k = model.k(), .skip = false});
    return label_by(level, points, {level, model.k(), model.columns, model.centers});
  });
}

}  // namespace

template <class T>
KMeansFit fit_kmeans(const Level& level, const Dataset<T>& data, const KMeansOptions& options) {
  return level.guard([&, options = detail::with_limits(options)] {
    if (std::holds_alternative<Async>(options.loop.sync)) {
      detail::fail("k-means sums offsets from the present centres, which a late rank lacks: use Fsp, not Async");
    }
    const kmeans::Points points{data.records(level)};
    kmeans::Problem problem{level, points, data.rows(), options, options.checkpoint, {{"job", "kmeans"}}};
    const auto fit_from = [&](Index restart, detail::StartPhase& phase) {
      if (restart == 0) problem.checkpoint.stage("start0");
      auto start =
          problem.checkpoint.resumes() ? MatrixBuffer<double>{level, options.k, points.columns} : problem.draw(restart);
      if (level.space() == Space::host) level.backend().trim_scratch();  // what the start needed for each row
      return kmeans::run_lloyd(level, points, std::move(start), phase.end(), options.skip, problem.checkpoint,
                               phase.wants_score(options.checkpoint));
    };
    const auto last_pass = [](const Level& leaf, const kmeans::Points& few, MatrixBuffer<double> centers) {
      const Stopwatch clock;
      label_by(leaf, few, std::move(centers));
      return clock.seconds();
    };
    KMeansFit best = problem.best_fit(kmeans::Best::least, options.loop, last_pass, fit_from);
    best.model.schema = kmeans::features_of(data.schema());
    return best;
  });
}

template <class T>
std::vector<std::int32_t> predict(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  return level.together([&] { return label_rows(level, model, data).labels.to_vector(); });
}

template <class T>
KMeansScore score(const Level& level, const KMeansModel& model, const Dataset<T>& data) {
  KMeansFit fit = label_rows(level, model, data);
  return {fit.inertia, std::move(fit.sizes)};
}

void save(const Level& level, const KMeansModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    return kmeans::store_centers(kmeans_model_kind, model.centers, model.columns, model.schema);
  });
}

KMeansModel load_kmeans_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, kmeans_model_kind, "k-means model", kmeans::stored_centers);
}

template KMeansFit fit_kmeans(const Level&, const Dataset<float>&, const KMeansOptions&);
template KMeansFit fit_kmeans(const Level&, const Dataset<double>&, const KMeansOptions&);
template std::vector<std::int32_t> predict(const Level&, const KMeansModel&, const Dataset<float>&);
template std::vector<std::int32_t> predict(const Level&, const KMeansModel&, const Dataset<double>&);
template KMeansScore score(const Level&, const KMeansModel&, const Dataset<float>&);
template KMeansScore score(const Level&, const KMeansModel&, const Dataset<double>&);

}  // namespace metamr
