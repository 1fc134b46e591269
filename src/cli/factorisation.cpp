#include <optional>
#include <span>

#include "cli/training.hpp"

// The commands pca and nmf.

namespace metamr::cli {
namespace {

template <class Model>
void summarise_components(const Model& model, Summary& summary) {
  const Index d = model.columns;
  summary.set_rows("components", model.components, d);
  if (!model.schema.features.empty()) summary.set("features", model.schema.features);
  if (model.k() > most_shown || d > most_shown) {
    return summary.say("components", detail::text(model.k(), " x ", d, "; --json lists them"));
  }
  if (!model.schema.features.empty()) summary.say("features", listed(model.schema.features));
  for (Index j = 0; j < model.k(); ++j) {
    summary.say(detail::text("component ", j), listed(std::span{model.components}.subspan(j * d, d)));
  }
}

/// Collective. Checks the outputs, loads the input, and calls `train(a TrainingData without targets, its JobFacts)`.
template <class Train>
void with_features(const Level& level, const JobOptions& job, bool takes_sparse, const Train& train) {
  check_outputs(level, job);
  const auto load_and_train = [&]<class T, class Matrix>(T /*zero*/, Matrix /*form*/) {
    const Stopwatch loading;
    const LoadOptions reading = without_targets(load_options(level, job.input));
    TrainingData<T, Matrix> data{load_as<T, Matrix>(level, job.input.files, reading)};
    if (!job.output.test.empty()) {
      data.test =
          load_as<T, Matrix>(level, job.output.test, without_targets(test_options(reading, data.training.schema())));
    }
    train(data, facts_of(data.training, loading.seconds()));
  };
  const bool sparse = takes_sparse && is_sparse(level, job.input.files, job.input.survey_options());
  with_dtype(level, job.input, [&]<class T>(T zero) {
    sparse ? load_and_train(zero, SparseMatrixView<T>{}) : load_and_train(zero, MatrixView<const T>{});
  });
}

void tell_of_idle_options(const Level& level, const JobOptions& job, PcaSolver solver) {
  const bool has_loop_options = job.loop.in_blocks() || job.loop.exchange.route != Route::dense || !job.slow.empty();
  if (solver == PcaSolver::subspace) {
    if (job.loop.is_exact()) return;
    notice(level, "subspace iteration needs exact totals, so it ran under bsp with a lossless exchange");
  } else if (!job.checkpoint.path.empty() || has_loop_options || !job.loop.is_exact()) {
    notice(
        level,
        "the covariance solver has no rounds: no checkpoint is saved, and --sync, --migrate, --steal, --slow and the "
        "exchange's options need --solver subspace");
  }
}

void tell_of_unused_components(const Level& level, const NmfModel& model) {
  Index unused = 0;
  for (auto row = model.components.begin(); row != model.components.end(); row += model.columns) {
    unused += *std::max_element(row, row + model.columns) == 0 ? 1 : 0;
  }
  if (unused == 0) return;
  notice(level, detail::text(unused, " of ", counted(model.k(), "component"), unused == 1 ? " is" : " are",
                             " all zeros; lower ", model.l1 + model.l2 > 0 ? "the penalties" : "-k"));
}

}  // namespace

void run(const Level& level, const PcaCommand& command) {
  const JobOptions& job = command.job;
  with_features(level, job, command.pca.solver != PcaSolver::covariance, [&](const auto& input, JobFacts facts) {
    RoundLog log{level, job};
    const PcaFit fit = fit_pca(level, input.training, begin_fit(level, job, log, command.pca));
    facts.if_slow = "raise --tol";
    facts.if_stalled = "scale the huge columns or remove fill values, whose rounding hides the last components";
    const auto summarise = [&](Summary& summary) {
      tell_of_idle_options(level, job, fit.solver);
      summary.set("solver", fit.solver == PcaSolver::covariance ? "covariance" : "subspace");
      summary.set("variances", fit.model.variances);
      summary.say("variances", listed(fit.model.variances));
      summary.show("explained", fit.explained);
      summary.set("total_variance", fit.model.total_variance);
      summary.set("mean", fit.model.mean);
      summarise_components(fit.model, summary);
    };
    const auto test = [&](Summary& summary) {
      const PcaScore held_out = score(level, fit.model, *input.test);
      summary.show("test_explained", held_out.explained);
      summary.show("test_error", held_out.error, 10);
    };
    save_and_report(level, job, facts, fit, log, {summarise, test});
  });
}

void run(const Level& level, const NmfCommand& command) {
  const JobOptions& job = command.job;
  with_features(level, job, true, [&](const auto& input, JobFacts facts) {
    RoundLog log{level, job};
    const NmfFit fit = fit_nmf(level, input.training, begin_fit(level, job, log, command.nmf));
    facts.if_slow = "raise --tol";
    facts.if_stalled = "scale the huge columns or remove fill values, whose rounding hides the other columns";
    const auto summarise = [&](Summary& summary) {
      tell_of_unused_components(level, fit.model);
      summary.show("error", fit.error, 10);
      summary.show("relative_error", fit.relative_error);
      summary.set("objective", fit.objective);
      summarise_components(fit.model, summary);
    };
    const auto test = [&](Summary& summary) {
      const NmfScore held_out = score(level, fit.model, *input.test);
      summary.show("test_error", held_out.error, 10);
      summary.show("test_relative_error", held_out.relative_error);
    };
    save_and_report(level, job, facts, fit, log, {summarise, test});
  });
}

}  // namespace metamr::cli
