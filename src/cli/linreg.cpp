#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/model_summary.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::cli {
namespace {

void summarise_fit(const Level& level, const LinearFit& fit, Summary& summary) {
  summary.set("r2", fit.r2);
  summary.set("objective", fit.objective);
  fit.rank ? summary.set("rank", *fit.rank) : summary.set_null("rank");
  summary.say("R^2", rounded(fit.r2));
  if (!fit.rank) return;
  summary.say("rank", detail::text(*fit.rank, " of ", fit.model.columns));
  if (*fit.rank < fit.model.columns) {
    notice(level,
           detail::text("the features are linearly dependent or constant, to within their type's rounding (rank ",
                        *fit.rank, " of ", fit.model.columns,
                        "): of the best fits, this is the one with the smallest coefficients"));
  }
}

void summarise_test(const LinearScore& test, bool classifies, Summary& summary) {
  summary.set("test_r2", test.r2);
  summary.set("test_mse", test.mean_squared_error);
  summary.say("test R^2", rounded(test.r2));
  if (!classifies) return;
  summary.show("test_accuracy", test.accuracy);
}

template <class T, class Matrix>
void train(const Level& level, const LinregCommand& command) {
  const JobOptions& job = command.job;
  const Stopwatch loading;
  const auto [data, test] = load_with_targets<T, Matrix>(level, job, command.one_hot);
  const JobFacts facts = facts_of(data, loading.seconds());

  RoundLog log{level, job};
  LinearOptions options = command.linear;
  options.loop = log.loop();
  options.seed = job.seed;
  const bool has_rounds = options.solver != LinearSolver::direct;
  options.checkpoint = has_rounds ? begin_recovery(level, job) : job.checkpoint;
  if (!has_rounds && !job.checkpoint.path.empty())
    notice(level, "the direct solver has no rounds: no checkpoint is saved");
  if (!has_rounds &&
      (job.loop.in_blocks() || !job.loop.is_exact() || job.loop.exchange.route != Route::dense || !job.slow.empty())) {
    notice(level,
           "the direct solver has no rounds: --sync, --migrate, --slow and the exchange's options need --solver gd");
  }
  if (options.solver == LinearSolver::sgd && !job.loop.is_exact()) {
    notice(level, "under fsp, async or a lossy exchange, sgd takes the same L-BFGS steps as gd, and no mini-batches");
  }
  const LinearFit fit = fit_linear(level, data, options);
  if (ended_by_signal(level, job, fit.report)) return log.close();
  if (!job.output.model.empty()) save(level, fit.model, job.output.model);
  log.close();

  Summary summary;
  summarise_job(level, job, facts, fit.report, summary);
  summarise_fit(level, fit, summary);
  if (test) summarise_test(score(level, fit.model, *test), command.one_hot, summary);
  summarise_coefficients(fit.model, summary);
  if (!job.output.model.empty()) summary.say("model", job.output.model);
  summary.print(level, job.output.json);
}

}  // namespace

void run(const Level& level, const LinregCommand& command) {
  check_outputs(level, command.job);
  const bool sparse = command.linear.solver == LinearSolver::gd && is_sparse(level, command.job.input);
  with_dtype(level, command.job.input, [&]<class T>(T /*zero*/) {
    sparse ? train<T, SparseMatrixView<T>>(level, command) : train<T, MatrixView<const T>>(level, command);
  });
}

}  // namespace metamr::cli
