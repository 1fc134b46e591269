#include "cli/clustering.hpp"
#include "cli/console.hpp"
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
void train(const Level& level, const ClusteringCommand& command, Options options, const RowFile& labels,
           const Fit& fit_to) {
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
  const auto summarise = [&](Summary& summary) {
    give_notices(level, options, fit);
    summary.show("objective", fit.objective, 10);
    summarise_rest(fit.model, summary);
    summarise_centers(fit.model.centers, fit.model.columns, fit.model.schema, summary);
  };
  const auto test = [&](Summary& summary) {
    summary.show("test_objective", score(level, fit.model, *input.test).objective, 10);
  };
  const auto label = [&] { write_labels(level, labels, input.rows, predict(level, fit.model, input.data)); };
  save_and_report(level, job, facts, fit, log, {summarise, test, {{"labels", labels.path, label}}});
}

}  // namespace

void run(const Level& level, const GmmCommand& command) {
  const RowFile labels = check_outputs(level, command, command.mixture.k);
  with_dtype(level, command.job.input,
             [&]<class T>(T /*zero*/) { train<T>(level, command, command.mixture, labels, fit_mixture<T>); });
}

void run(const Level& level, const FcmCommand& command) {
  const RowFile labels = check_outputs(level, command, command.fuzzy.k);
  with_dtype(level, command.job.input,
             [&]<class T>(T /*zero*/) { train<T>(level, command, command.fuzzy, labels, fit_fuzzy<T>); });
}

}  // namespace metamr::cli
