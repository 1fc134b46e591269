#include "cli/clustering.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/model_summary.hpp"
#include "cli/soft_notices.hpp"
#include "metamr/core/stopwatch.hpp"

// The commands gmm and fcm.

namespace metamr::cli {
namespace {

void summarise_rest(const MixtureModel& model, Summary& summary) {
  const bool is_full = model.covariance == Covariance::full;
  summary.set("weights", model.weights);
  summary.set_rows(is_full ? "covariances" : "variances", model.covariances,
                   model.columns * (is_full ? model.columns : 1));
  std::vector<std::string> texts;
  texts.reserve(model.weights.size());
  for (const double weight : model.weights) texts.push_back(rounded(weight));
  summary.say("weights", listed(texts));
}

void summarise_rest(const FuzzyModel& model, Summary& summary) { summary.show("fuzziness", model.fuzziness); }

template <class T, class Options, class Fit>
void train(const Level& level, const ClusteringCommand& command, Options options, const Fit& fit_to) {
  const JobOptions& job = command.job;
  const Stopwatch loading;
  const ClusteringInput<T> input = load_for_clustering<T>(level, command, options.k);
  const JobFacts facts = facts_of(input.data, loading.seconds());

  RoundLog log{level, job};
  options.centers = input.centers;
  options.loop = log.loop();
  options.seed = job.seed;
  options.checkpoint = begin_recovery(level, job);
  const auto fit = fit_to(level, input.data, options);
  if (ended_by_signal(level, job, fit.report)) return log.close();
  if (!job.output.model.empty()) save(level, fit.model, job.output.model);
  if (!command.labels_out.empty())
    write_labels(level, command.labels_out, input.rows, predict(level, fit.model, input.data));
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  give_notices(level, options, fit);
  summary.show("objective", fit.objective, 10);
  if (input.test) summary.show("test_objective", score(level, fit.model, *input.test).objective, 10);
  summarise_rest(fit.model, summary);
  summarise_centers(fit.model.centers, fit.model.columns, fit.model.schema, summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  if (!command.labels_out.empty()) summary.say("labels", command.labels_out);
  summary.print(level, job.output.json);
}

void check_outputs(const Level& level, const ClusteringCommand& command) {
  const JobOptions& job = command.job;
  cli::check_outputs(level, {job.output.model, job.output.log, command.labels_out, job.checkpoint.path},
                     input_paths(job.input, {job.output.test, command.start}));
}

}  // namespace

void run(const Level& level, const GmmCommand& command) {
  check_outputs(level, command);
  with_dtype(level, command.job.input,
             [&]<class T>(T /*zero*/) { train<T>(level, command, command.mixture, fit_mixture<T>); });
}

void run(const Level& level, const FcmCommand& command) {
  check_outputs(level, command);
  with_dtype(level, command.job.input,
             [&]<class T>(T /*zero*/) { train<T>(level, command, command.fuzzy, fit_fuzzy<T>); });
}

}  // namespace metamr::cli
