#include <algorithm>

#include "cli/job.hpp"
#include "cli/model_summary.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::cli {
namespace {

void summarise_fit(const AdmmFit& fit, Summary& summary) {
  const std::vector<double>& w = fit.model.coefficients;
  const Index nonzero = std::ranges::count_if(w, [](double value) { return value != 0; });
  summary.show("objective", fit.objective, 10);
  if (fit.model.loss != AdmmLoss::squared) summary.show("accuracy", fit.accuracy);
  summary.set("nonzero", nonzero);
  summary.say("not zero", detail::text(nonzero, " of ", w.size()));
  summary.show("primal_residual", fit.primal_residual, 3);
  summary.show("dual_residual", fit.dual_residual, 3);
  summary.show("rho", fit.rho, 3);
  summary.set("inner_rounds", fit.inner_rounds);
}

template <class T, class Matrix>
void train(const Level& level, const AdmmCommand& command) {
  const JobOptions& job = command.job;
  const bool classifies = command.admm.loss != AdmmLoss::squared;
  const Stopwatch loading;
  const auto [data, test] = load_with_targets<T, Matrix>(level, job, classifies);
  const JobFacts facts = facts_of(data, loading.seconds());

  RoundLog log{level, job};
  AdmmOptions options = command.admm;
  options.loop = log.loop();
  options.checkpoint = begin_recovery(level, job);
  const AdmmFit fit = fit_admm(level, data, options);
  if (ended_by_signal(level, job, fit.report)) return log.close();
  const AdmmModel& model = fit.model;
  if (!job.output.model.empty()) save(level, model, job.output.model);
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  summarise_fit(fit, summary);
  if (test) {
    const AdmmScore held_out = score(level, model, *test);
    summary.show("test_loss", held_out.loss);
    if (classifies) summary.show("test_accuracy", held_out.accuracy);
  }
  summarise_coefficients({model.columns(), model.coefficients, {model.intercept}, model.schema}, summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  summary.print(level, job.output.json);
}

}  // namespace

void run(const Level& level, const AdmmCommand& command) {
  check_outputs(level, command.job);
  const bool sparse = is_sparse(level, command.job.input);
  with_dtype(level, command.job.input, [&]<class T>(T /*zero*/) {
    sparse ? train<T, SparseMatrixView<T>>(level, command) : train<T, MatrixView<const T>>(level, command);
  });
}

}  // namespace metamr::cli
