#include <algorithm>

#include "cli/console.hpp"
#include "cli/results.hpp"

namespace metamr::cli {
namespace {

void summarise_ranks(const Report& report, Summary& summary) {
  const bool has_moves = std::ranges::any_of(report.ranks, [](const RankReport& rank) { return rank.moves > 0; });
  const bool has_thefts =
      std::ranges::any_of(report.ranks, [](const RankReport& rank) { return rank.records_stolen > 0; });
  const bool is_shown =
      (has_moves || has_thefts || !report.intervals.empty()) && std::ssize(report.ranks) <= most_shown;
  if (!report.intervals.empty()) {
    summary.set("intervals", report.intervals);
    summary.say("interval", rounded(report.intervals.back(), 3) + " s in the last round");
  }
  for (std::size_t number = 0; number < report.ranks.size(); ++number) {
    const RankReport& rank = report.ranks[number];
    const std::string key = detail::text("each_rank/", number, '/');
    summary.set(key + "records", rank.records);
    summary.set(key + "map_seconds", rank.map_seconds);
    summary.set(key + "exchange_seconds", rank.exchange_seconds);
    summary.set(key + "wait_seconds", rank.wait_seconds);
    summary.set(key + "bytes_sent", rank.bytes_sent);
    summary.set(key + "missed_rounds", rank.missed_rounds);
    summary.set(key + "moves", rank.moves);
    summary.set(key + "records_given", rank.records_given);
    summary.set(key + "records_taken", rank.records_taken);
    summary.set(key + "records_stolen", rank.records_stolen);
    if (!is_shown) continue;
    const std::string balance = has_thefts ? detail::text("stole ", rank.records_stolen)
                                           : detail::text("gave ", rank.records_given, " and took ", rank.records_taken,
                                                          " in ", counted(rank.moves, "move"));
    summary.say(detail::text("rank ", number), detail::text("mapped ", counted(rank.records, "row"), ", waited ",
                                                            rounded(rank.wait_seconds, 3), " s, ", balance));
  }
}

void summarise_missed_rounds(const Report& report, Summary& summary) {
  std::vector<Index> counts;
  counts.reserve(report.ranks.size());
  for (const RankReport& rank : report.ranks) counts.push_back(rank.missed_rounds);
  summary.set("missed_rounds", counts);
  summary.say("missed rounds", listed(counts));
}

bool ended_as_planned(const JobFacts& facts, const Report& report) {
  return facts.rounds_are_planned && report.reason == StopReason::round_limit;
}

/// Why the fit has not converged, and what helps against that.
std::string advice_for(const JobFacts& facts, const Report& report) {
  if (facts.separable) {
    return "not converged: the classes are separable, wholly or in part, so larger coefficients always fit better. "
           "The model classifies them, and --l2 gives an optimum";
  }
  if (ended_as_planned(facts, report)) return "stopped at the round limit; raise --epochs to train for longer";
  if (facts.rounds_are_planned && report.reason == StopReason::stalled)
    return "stopped: the loss changed by less than --tol; lower --tol to train for longer";
  const std::string rounds = counted(report.rounds, "round");
  if (report.reason == StopReason::time_limit) {
    return "not converged: stopped at the time limit after " + rounds + "; raise --max-seconds";
  }
  if (report.reason != StopReason::stalled) {
    return detail::text("not converged: stopped at the round limit after ", rounds, "; raise --max-rounds",
                        facts.if_slow.empty() ? "" : ", or ", facts.if_slow);
  }
  std::string remedies = facts.if_stalled;
  if (facts.dtype == Dtype::f32) remedies += remedies.empty() ? "use --dtype f64" : ", or use --dtype f64";
  return detail::text("not converged: the solver has stalled after ", rounds, ", and more would not help",
                      remedies.empty() ? "" : "; ", remedies);
}

}  // namespace

void summarise_job(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                   Summary& summary) {
  const std::string device = device_name(level);
  const std::string dtype = facts.dtype == Dtype::f32 ? "f32" : "f64";
  summary.set("rows", facts.rows);
  summary.set("columns", facts.columns);
  summary.set("dtype", dtype);
  summary.set("ranks", Index{level.ranks()});
  summary.set("lost_ranks", job.losses.ranks);
  summary.set("device", device);
  summary.set("rounds", report.rounds);
  summary.set("resumed_rounds", report.resumed_rounds);
  summary.set("converged", report.converged());
  summary.set("stop_reason", std::string{to_string(report.reason)});
  summary.set("seconds", report.seconds);
  summary.set("load_seconds", facts.load_seconds);
  summary.set("bytes_sent", report.bytes_sent());

  summary.say("data", detail::text(counted(facts.rows, "row"), " of ", counted(facts.columns, "feature"), " in ", dtype,
                                   ", loaded in ", rounded(facts.load_seconds, 3), " s"));
  const char* const ending = ended_as_planned(facts, report) ? "ended" : "not converged";
  summary.say("fit",
              detail::text(report.converged() ? "converged" : ending, " after ", counted(report.rounds, "round"), ", ",
                           rounded(report.seconds, 3), " s on ", counted(level.ranks(), "rank"), " (", device, ")"));
  if (!job.losses.ranks.empty()) summary.say("lost ranks", listed(job.losses.ranks));
  if (report.resumed_rounds > 0) summary.say("resumed", "after " + counted(report.resumed_rounds, "round"));
  summarise_ranks(report, summary);
  if (std::holds_alternative<Async>(job.loop.sync)) summarise_missed_rounds(report, summary);
  if (!report.converged()) notice(level, advice_for(facts, report));
}

}  // namespace metamr::cli
