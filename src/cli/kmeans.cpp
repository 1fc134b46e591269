#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "cli/clustering.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/model_summary.hpp"
#include "cli/picture.hpp"
#include "cli/row_lines.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::cli {
namespace {

void save_picture(const Level& level, const KMeansModel& model, ImageSize image, const std::string& path) {
  level.together([&] {
    if (level.rank() != 0) return;
    OutputFile file{path};
    file.write(contact_sheet(model.centers, image));
    file.commit();
  });
}

void tell_of_empty_clusters(const Level& level, const KMeansFit& fit) {
  const Index empty = std::count(fit.sizes.begin(), fit.sizes.end(), 0);
  if (empty == 0) return;
  notice(level, detail::text(empty, " of ", counted(fit.model.k(), "cluster"), empty == 1 ? " is" : " are", " empty: ",
                             fit.report.converged() && fit.report.change == 0
                                 ? "the data has fewer distinct rows than that; lower -k"
                                 : "the loop ended before it could refill them"));
}

void summarise_fit(const KMeansFit& fit, const std::optional<KMeansScore>& test, Summary& summary) {
  summary.show("inertia", fit.inertia, 10);
  if (test) {
    summary.show("test_inertia", test->inertia, 10);
    summary.set("test_sizes", test->sizes);
  }
  summary.set("sizes", fit.sizes);
  std::vector<std::string> texts;
  texts.reserve(fit.sizes.size());
  for (const Index size : fit.sizes) texts.push_back(std::to_string(size));
  summary.say("sizes", listed(texts));
  summarise_centers(fit.model.centers, fit.model.columns, fit.model.schema, summary);
}

template <class T>
void train(const Level& level, const KMeansCommand& command) {
  const JobOptions& job = command.job;
  const Stopwatch loading;
  KMeansOptions options = command.kmeans;
  const auto [data, rows, test, centers] = load_for_clustering<T>(level, command, options.k);
  options.centers = centers;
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
  if (ended_by_signal(level, job, fit.report)) return log.close();
  if (!job.output.model.empty()) save(level, fit.model, job.output.model);
  if (!command.labels_out.empty()) write_labels(level, command.labels_out, rows, fit.labels.to_vector());
  if (!command.picture.empty()) save_picture(level, fit.model, image, command.picture);
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  tell_of_empty_clusters(level, fit);
  summarise_fit(fit, test ? std::optional{score(level, fit.model, *test)} : std::nullopt, summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  if (!command.labels_out.empty()) summary.say("labels", command.labels_out);
  if (!command.picture.empty()) summary.say("picture", command.picture);
  summary.print(level, job.output.json);
}

}  // namespace

void run(const Level& level, const KMeansCommand& command) {
  const JobOptions& job = command.job;
  check_outputs(level, {job.output.model, job.output.log, command.labels_out, command.picture, job.checkpoint.path},
                input_paths(job.input, {job.output.test, command.start}));
  with_dtype(level, job.input, [&](auto zero) { train<decltype(zero)>(level, command); });
}

}  // namespace metamr::cli
