#include "cli/model_summary.hpp"
#include "cli/training.hpp"

namespace metamr::cli {
namespace {

template <class T, class Matrix>
void train(const Level& level, const LogregCommand& command, const TrainingData<T, Matrix>& input, JobFacts facts) {
  const JobOptions& job = command.job;
  RoundLog log{level, job};
  LogisticOptions options = command.logistic;
  options.loop = log.loop();
  options.checkpoint = begin_recovery(level, job);
  const LogisticFit fit = fit_logistic(level, input.training, options);
  const LogisticModel& model = fit.model;
  facts.separable = fit.separable;
  facts.if_stalled = improve_conditioning;
  const auto summarise = [&](Summary& summary) {
    summary.show("objective", fit.objective, 10);
    summary.show("accuracy", fit.accuracy);
    summarise_coefficients({model.columns, model.coefficients, model.intercept, model.schema}, summary);
  };
  const auto test = [&](Summary& summary) {
    const LogisticScore held_out = score(level, model, *input.test);
    summary.show("test_loss", input.test_loss(held_out.loss));
    summary.show("test_accuracy", input.test_accuracy(held_out.accuracy));
  };
  save_and_report(level, job, facts, fit, log, {summarise, test});
}

}  // namespace

void run(const Level& level, const LogregCommand& command) {
  with_training_data(level, command.job, {.has_classes = true},
                     [&](const auto& input, const JobFacts& facts) { train(level, command, input, facts); });
}

}  // namespace metamr::cli
