#include "cli/coefficient_summary.hpp"
#include "cli/console.hpp"
#include "cli/training.hpp"

namespace metamr::cli {
namespace {

void summarise_linear(const Level& level, const LinearFit& fit, Summary& summary) {
  summary.set("r2", fit.r2);
  summary.set("objective", fit.objective);
  fit.rank ? summary.set("rank", *fit.rank) : summary.set("rank", nullptr);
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

}  // namespace

void run(const Level& level, const LinregCommand& command) {
  const JobOptions& job = command.job;
  const DataWanted wanted{.has_classes = command.one_hot, .takes_sparse = command.linear.solver == LinearSolver::gd};
  with_training_data(level, job, wanted, [&](const auto& input, JobFacts facts) {
    RoundLog log{level, job};
    LinearOptions options = command.linear;
    options.loop = log.loop();
    options.seed = job.seed;
    const bool has_rounds = options.solver != LinearSolver::direct;
    options.checkpoint = has_rounds ? begin_recovery(level, job) : job.checkpoint;
    if (!has_rounds && !job.checkpoint.resume) options.checkpoint = {};  // it would refuse a file that --force allows
    if (!has_rounds && !job.checkpoint.path.empty())
      notice(level, "the direct solver has no rounds: no checkpoint is saved");
    if (!has_rounds && (job.loop.in_blocks() || !job.loop.is_exact() || job.loop.exchange.route != Route::dense ||
                        !job.slow.empty())) {
      notice(level,
             "the direct solver has no rounds: --sync, --migrate, --steal, --slow and the exchange's options need "
             "--solver gd");
    }
    if (options.solver == LinearSolver::sgd && !job.loop.is_exact()) {
      notice(level, "under fsp, async or a lossy exchange, sgd takes the same L-BFGS steps as gd, and no mini-batches");
    }
    const LinearFit fit = fit_linear(level, input.training, options);
    constexpr Index widest_direct = 20'000;  // beyond it, the direct solver's matrices take many gigabytes
    const bool suits_direct = facts.columns <= widest_direct;
    facts.if_slow = facts.if_stalled = has_rounds && suits_direct ? "use --solver direct" : improve_conditioning;
    const auto summarise = [&](Summary& summary) {
      summarise_linear(level, fit, summary);
      summarise_coefficients(fit.model, summary);
    };
    const auto test = [&](Summary& summary) {
      const LinearScore held_out = score(level, fit.model, *input.test);
      summary.set("test_r2", input.test_loss(held_out.r2));
      summary.set("test_mse", input.test_loss(held_out.mean_squared_error));
      summary.say("test R^2", rounded(input.test_loss(held_out.r2)));
      if (command.one_hot) summary.show("test_accuracy", input.test_accuracy(held_out.accuracy));
    };
    save_and_report(level, job, facts, fit, log, {summarise, test});
  });
}

}  // namespace metamr::cli
