#pragma once

#include "cli/option_group.hpp"
#include "cli/options.hpp"

// The options of a job's loop.

namespace metamr::cli {

inline void add_sync(const OptionGroup& group, JobOptions& job) {
  std::vector<std::pair<std::string, Sync>> policies{{"bsp", Bsp{}}};
  std::string help = "A round ends when all ranks have mapped their rows";
  if (job.takes_fsp) {
    policies.emplace_back("fsp", Fsp{});
    help += job.takes_async ? ", after an interval" : ", or after an interval";
  }
  if (job.takes_async) {
    policies.emplace_back("async", Async{});
    help += ", or when enough have";
  }
  group.choice<Sync>("--sync", job.loop.sync, policies, help + " (bsp)");
}

inline void add_loop(CLI::App& app, JobOptions& job) {
  const OptionGroup loop{app, "Loop"};
  const std::string short_rounds =
      detail::text("; 20 times that under ", job.takes_fsp ? "fsp" : "", job.takes_fsp && job.takes_async ? " or " : "",
                   job.takes_async ? "async" : "");
  loop.number("--max-rounds", "N", job.loop.rounds, Index{0},
              detail::text("Round limit (", job.default_limits.rounds, job.steps_in_rounds ? "" : short_rounds, ")"));
  loop.number(
      "--tol", "T", job.loop.tolerance, 0.0,
      detail::text("Stop at this relative change of the objective; 0: at none (", job.default_limits.tolerance, ")"));
  loop.number("--max-seconds", "S", job.loop.seconds, 0.0, "Time limit of loading and fitting (none)");
  loop.number("--seed", "S", job.seed, std::uint64_t{0}, "Seed of all random choices (0)");
  add_sync(loop, job);

  const OptionGroup exchange{app, "Exchange"};
  ExchangeOptions& options = job.loop.exchange;
  exchange.choice<Route>("--exchange", options.route,
                         {{"dense", Route::dense}, {"sparse", Route::sparse}, {"master", Route::master}},
                         "An allreduce of whole tables, one without their zeros, or by way of rank 0 (dense)");
  exchange.choice<Wire>("--wire", options.wire, {{"f64", Wire::f64}, {"f32", Wire::f32}, {"bf16", Wire::bf16}},
                        "The most precision that changes travel in; the rest follows later (f64)");
  exchange.number("--filter", "T", options.filter, 0.0,
                  "Hold back changes below this shrinking share of the largest (0)", 1.0);
  exchange.flag("--increments", options.increments, true, "Send only what has changed since the last round");

  const auto shown_if = [&app](bool works) { return OptionGroup{app, works ? "Stragglers" : ""}; };
  shown_if(job.takes_fsp)
      .number("--interval", "S", job.interval, 1e-6, "Seconds of mapping in a round of fsp (self-tuned)");
  const OptionGroup async = shown_if(job.takes_async);
  async.number("--min-ready", "N", job.min_ready, 1, "Ranks that a round of async waits for (half)");
  async.number("--max-delay", "N", job.max_delay, Index{0}, "Rounds of async that a rank may miss in a row (8)");
  shown_if(job.takes_fsp && !job.steps_in_rounds)
      .choice<Migration>(
          "--migrate", job.migration,
          {{"off", Migration::off}, {"background", Migration::background}, {"blocking", Migration::blocking}},
          "Move rows from slow ranks to fast ones (background under fsp, else off)");
  shown_if(job.takes_fsp && !job.steps_in_rounds)
      .flag("--steal", job.loop.steal, true,
            "Under bsp, CPU ranks that finish a round take blocks from their node's others");
  shown_if(true).value(
      "--slow", "RANK:FACTOR,",
      "Slow down a rank's map, or random:COUNT:FACTOR[:ROUNDS]; @FIRST[-LAST] after either limits the rounds",
      "entries such as 1:5, 2:3@10-20 or random:4:5, with factors from 1 to 1000", [&job](const std::string& text) {
        job.slow = slow_ranks_in(text);
        return !job.slow.empty();
      });
}

inline void check_rank_numbers(const JobOptions& job, int ranks) {
  const auto refuse = [](const auto&... parts) { throw CLI::ValidationError{detail::text(parts...)}; };
  if (job.min_ready > ranks) refuse("--min-ready waits for ", *job.min_ready, " ranks of only ", ranks);
  for (const SlowRanks& entry : job.slow) {
    if (entry.rank >= ranks) refuse("--slow names rank ", *entry.rank, ", but the ranks are 0 to ", ranks - 1);
    if (entry.count > ranks) refuse("--slow draws ", entry.count, " ranks of only ", ranks);
  }
}

inline void check_stealing(const JobOptions& job) {
  if (job.steps_in_rounds) throw CLI::ValidationError{"--steal cannot take the rows of mini-batches; use --sync fsp"};
  if (!job.takes_fsp) throw CLI::ValidationError{"--steal cannot work here: each rank solves its shard whole"};
  if (!std::holds_alternative<Bsp>(job.loop.sync) || job.loop.migration != Migration::off) {
    throw CLI::ValidationError{"--steal needs --sync bsp and --migrate off"};
  }
}

/// After parsing: fills in what follows from several options. Throws if they do not go together.
inline void settle_loop(JobOptions& job, int ranks) {
  check_rank_numbers(job, ranks);
  Fsp* const fsp = std::get_if<Fsp>(&job.loop.sync);
  if (job.interval && fsp == nullptr) throw CLI::ValidationError{"--interval needs --sync fsp"};
  if (fsp != nullptr) fsp->interval = job.interval.value_or(0);
  Async* const async = std::get_if<Async>(&job.loop.sync);
  if ((job.min_ready || job.max_delay) && async == nullptr) {
    throw CLI::ValidationError{"--min-ready and --max-delay need --sync async"};
  }
  if (async != nullptr) *async = {job.min_ready, job.max_delay.value_or(async->max_delay)};
  if (job.loop.exchange.route == Route::master && job.loop.exchange.is_lossy()) {
    throw CLI::ValidationError{"--exchange master sends whole tables: drop --wire, --filter and --increments"};
  }
  job.loop.rounds = job.steps_in_rounds ? job.loop.rounds.value_or(job.default_limits.rounds)
                                        : job.loop.limits(job.default_limits).rounds;
  job.loop.migration =
      job.migration.value_or(fsp != nullptr && !job.steps_in_rounds ? Migration::background : Migration::off);
  if (job.loop.steal) check_stealing(job);
  if (job.loop.migration == Migration::off) return;
  if (job.steps_in_rounds)
    throw CLI::ValidationError{"--migrate must be off here: the rows of mini-batches stay with their rank"};
  if (!job.takes_fsp) throw CLI::ValidationError{"--migrate must be off here: each rank solves its shard whole"};
  if (async != nullptr) throw CLI::ValidationError{"--migrate must be off under --sync async"};
}

}  // namespace metamr::cli
