#include <algorithm>
#include <string>
#include <vector>

#include "cli/clustering.hpp"
#include "cli/console.hpp"
#include "cli/model_summary.hpp"
#include "cli/picture.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::cli {
namespace {

void save_picture(const Level& level, const KMeansModel& model, ImageSize image, const std::string& path) {
  if (level.rank() != 0) return;
  OutputFile file{path};
  file.write(contact_sheet(model.centers, image));
  file.commit();
}

void tell_of_empty_clusters(const Level& level, const KMeansFit& fit) {
  const Index empty = std::count(fit.sizes.begin(), fit.sizes.end(), 0);
  if (empty == 0) return;
  notice(level, detail::text(empty, " of ", counted(fit.model.k(), "cluster"), empty == 1 ? " is" : " are", " empty: ",
                             fit.report.converged() && fit.report.change == 0
                                 ? "the data has fewer distinct rows than that; lower -k"
                                 : "the loop ended before it could refill them"));
}

void summarise_fit(const KMeansFit& fit, Summary& summary) {
  summary.show("inertia", fit.inertia, 10);
  summary.set("sizes", fit.sizes);
  std::vector<std::string> texts;
  texts.reserve(fit.sizes.size());
  for (const Index size : fit.sizes) texts.push_back(std::to_string(size));
  summary.say("sizes", listed(texts));
  summarise_centers(fit.model.centers, fit.model.columns, fit.model.schema, summary);
}

template <class T>
void train(const Level& level, const KMeansCommand& command, const RowFile& labels) {
  const JobOptions& job = command.job;
  const Stopwatch loading;
  KMeansOptions options = command.kmeans;
  const ClusteringInput<T> input = load_for_clustering<T>(level, command, options.k);
  const Dataset<T>& data = input.data;
  options.centers = input.centers;
  const ImageSize image = command.picture.empty() ? ImageSize{} : image_size(data.columns(), command.picture_width);
  const JobFacts facts = facts_of(data, loading.seconds());

  if (options.restarts > 1 && (options.init == KMeansInit::first || options.init == KMeansInit::given)) {
    notice(level, "this --init always gives the same start, so there are no restarts");
  }
  RoundLog log{level, job};
  options.loop = log.loop();
  options.seed = job.seed;
  options.checkpoint = begin_recovery(level, job);
  const KMeansFit fit = fit_kmeans(level, data, options);
  const auto summarise = [&](Summary& summary) {
    tell_of_empty_clusters(level, fit);
    summarise_fit(fit, summary);
  };
  const auto test = [&](Summary& summary) {
    const KMeansScore held_out = score(level, fit.model, *input.test);
    summary.show("test_inertia", held_out.inertia, 10);
    summary.set("test_sizes", held_out.sizes);
  };
  const auto label = [&] { write_labels(level, labels, input.rows, fit.labels.to_vector()); };
  const auto draw = [&] { save_picture(level, fit.model, image, command.picture); };
  save_and_report(level, job, facts, fit, log,
                  {summarise, test, {{"labels", labels.path, label}, {"picture", command.picture, draw}}});
}

}  // namespace

void run(const Level& level, const KMeansCommand& command) {
  const RowFile labels = check_outputs(level, command, command.kmeans.k, command.picture);
  with_dtype(level, command.job.input, [&](auto zero) { train<decltype(zero)>(level, command, labels); });
}

}  // namespace metamr::cli
