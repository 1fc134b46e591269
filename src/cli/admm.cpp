#include <algorithm>

#include "cli/model_summary.hpp"
#include "cli/training.hpp"

namespace metamr::cli {
namespace {

void summarise_fit(const AdmmFit& fit, Summary& summary) {
  const std::vector<double>& w = fit.model.coefficients;
  const Index nonzero = std::ranges::count_if(w, [](double value) { return value != 0; });
  summary.show("objective", fit.objective, 10);
  if (classifies(fit.model.loss)) summary.show("accuracy", fit.accuracy);
  summary.set("nonzero", nonzero);
  summary.say("not zero", detail::text(nonzero, " of ", w.size()));
  summary.show("primal_residual", fit.primal_residual, 3);
  summary.show("dual_residual", fit.dual_residual, 3);
  summary.show("rho", fit.rho, 3);
  summary.set("inner_rounds", fit.inner_rounds);
}

template <class T, class Matrix>
void train(const Level& level, const AdmmCommand& command, const TrainingData<T, Matrix>& input, JobFacts facts) {
  const JobOptions& job = command.job;
  RoundLog log{level, job};
  AdmmOptions options = command.admm;
  options.loop = log.loop();
  options.checkpoint = begin_recovery(level, job);
  const AdmmFit fit = fit_admm(level, input.training, options);
  const AdmmModel& model = fit.model;
  facts.separable = fit.separable;
  facts.if_stalled = improve_conditioning;
  const auto summarise = [&](Summary& summary) {
    summarise_fit(fit, summary);
    summarise_coefficients({model.columns(), model.coefficients, {model.intercept}, model.schema}, summary);
  };
  const auto test = [&](Summary& summary) {
    const AdmmScore held_out = score(level, model, *input.test);
    summary.show("test_loss", input.test_loss(held_out.loss));
    if (classifies(model.loss)) summary.show("test_accuracy", input.test_accuracy(held_out.accuracy));
  };
  save_and_report(level, job, facts, fit, log, {summarise, test});
}

}  // namespace

void run(const Level& level, const AdmmCommand& command) {
  with_training_data(level, command.job, {.has_classes = classifies(command.admm.loss)},
                     [&](const auto& input, const JobFacts& facts) { train(level, command, input, facts); });
}

}  // namespace metamr::cli
