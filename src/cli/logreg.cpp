#include "cli/job.hpp"
#include "cli/model_summary.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::cli {
namespace {

template <class T, class Matrix>
void train(const Level& level, const LogregCommand& command) {
  const JobOptions& job = command.job;
  const Stopwatch loading;
  const auto [data, test] = load_with_targets<T, Matrix>(level, job, true);
  const JobFacts facts = facts_of(data, loading.seconds());

  constexpr Index few_classes = 20;
  if (data.targets() > few_classes && 2 * data.targets() > data.rows()) {
    detail::fail(job.input.name(), ": the target has ", data.targets(), " values in ", data.rows(),
                 " rows, so it holds no class labels; name another with --target, or use linreg");
  }

  RoundLog log{level, job};
  LogisticOptions options = command.logistic;
  options.loop = log.loop();
  options.checkpoint = begin_recovery(level, job);
  const LogisticFit fit = fit_logistic(level, data, options);
  if (ended_by_signal(level, job, fit.report)) return log.close();
  const LogisticModel& model = fit.model;
  if (!job.output.model.empty()) save(level, model, job.output.model);
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  summary.show("objective", fit.objective, 10);
  summary.show("accuracy", fit.accuracy);
  if (test) {
    const LogisticScore held_out = score(level, model, *test);
    summary.show("test_loss", held_out.loss);
    summary.show("test_accuracy", held_out.accuracy);
  }
  summarise_coefficients({model.columns, model.coefficients, model.intercept, model.schema}, summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  summary.print(level, job.output.json);
}

}  // namespace

void run(const Level& level, const LogregCommand& command) {
  check_outputs(level, command.job);
  const bool sparse = is_sparse(level, command.job.input);
  with_dtype(level, command.job.input, [&]<class T>(T /*zero*/) {
    sparse ? train<T, SparseMatrixView<T>>(level, command) : train<T, MatrixView<const T>>(level, command);
  });
}

}  // namespace metamr::cli
