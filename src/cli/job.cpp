#include "cli/job.hpp"

#include <algorithm>
#include <limits>

#include "cli/console.hpp"
#include "cli/number_text.hpp"

namespace metamr::cli {
namespace {

void summarise_ranks(const Report& report, Summary& summary) {
  const bool has_moves = std::ranges::any_of(report.ranks, [](const RankReport& rank) { return rank.moves > 0; });
  const bool is_shown = (has_moves || !report.intervals.empty()) && std::ssize(report.ranks) <= most_shown;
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
    if (!is_shown) continue;
    summary.say(
        detail::text("rank ", number),
        detail::text("mapped ", counted(rank.records, "row"), ", waited ", rounded(rank.wait_seconds, 3), " s, gave ",
                     rank.records_given, " and took ", rank.records_taken, " in ", counted(rank.moves, "move")));
  }
}

void summarise_missed_rounds(const Report& report, Summary& summary) {
  std::vector<Index> counts;
  std::vector<std::string> texts;
  for (const RankReport& rank : report.ranks) {
    counts.push_back(rank.missed_rounds);
    texts.push_back(std::to_string(rank.missed_rounds));
  }
  summary.set("missed_rounds", counts);
  summary.say("missed rounds", listed(texts));
}

}  // namespace

void check_outputs(const Level& level, const JobOptions& job) {
  check_outputs(level, {job.output.model, job.output.log, job.checkpoint.path},
                input_paths(job.input, {job.input.labels, job.output.test, job.output.test_labels}));
}

RoundLog::RoundLog(const Level& level, const JobOptions& job)
    : level_(level), loop_(job.loop), path_(level.rank() == 0 ? job.output.log : "") {
  loop_.slowdown = slowdown_of(job.slow, level.ranks(), job.seed);
  level.together([&] {
    // A run whose checkpoint is refused must leave the log of the run that saved it.
    if (!path_.empty() && job.checkpoint.path.empty()) file();
  });
}

OutputFile& RoundLog::file() {
  if (file_) return *file_;
  file_.emplace(path_, OutputFile::Mode::in_place).write("round,objective,change,seconds");
  file_->write(std::holds_alternative<Fsp>(loop_.sync) ? ",interval,share\n" : "\n");
  return *file_;
}

LoopOptions RoundLog::loop() {
  LoopOptions options = loop_;
  if (path_.empty()) return options;
  options.on_round = [this](const RoundEnd& round) {
    std::string line = std::to_string(round.number);
    std::vector<double> values{round.objective, round.change, round.seconds};
    if (std::holds_alternative<Fsp>(loop_.sync)) values.insert(values.end(), {round.interval, round.share});
    for (const double value : values) {
      line += ',';
      append_number(line, value == unsettled ? std::numeric_limits<double>::infinity() : value);
    }
    file().write(line + '\n');
  };
  return options;
}

void RoundLog::close() {
  level_.together([&] {
    if (!path_.empty()) file().commit();
  });
}

void summarise_job(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                   Summary& summary) {
  const std::string device = device_name(level);
  const std::string dtype = facts.dtype == Dtype::f32 ? "f32" : "f64";
  summary.set("rows", facts.rows);
  summary.set("columns", facts.columns);
  summary.set("dtype", dtype);
  summary.set("ranks", Index{level.ranks()});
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
  const bool as_planned = facts.rounds_are_planned && report.reason == StopReason::round_limit;
  const char* const ending = as_planned ? "ended" : "not converged";
  summary.say("fit",
              detail::text(report.converged() ? "converged" : ending, " after ", counted(report.rounds, "round"), ", ",
                           rounded(report.seconds, 3), " s on ", counted(level.ranks(), "rank"), " (", device, ")"));
  if (report.resumed_rounds > 0) summary.say("resumed", "after " + counted(report.resumed_rounds, "round"));
  summarise_ranks(report, summary);
  if (std::holds_alternative<Async>(job.loop.sync)) summarise_missed_rounds(report, summary);
  if (report.converged()) return;
  if (as_planned) return notice(level, "stopped at the round limit; raise --epochs to train for longer");
  if (report.reason == StopReason::stalled) {
    return notice(level, "not converged: the problem is too ill-conditioned for this solver in " + std::string{dtype} +
                             "; try --dtype f64, or linreg's direct solver");
  }
  const bool timed_out = report.reason == StopReason::time_limit;
  notice(level, detail::text("not converged: stopped at the ", timed_out ? "time" : "round", " limit after ",
                             counted(report.rounds, "round"), "; raise ", timed_out ? "--max-seconds" : "--max-rounds",
                             " or --tol"));
}

}  // namespace metamr::cli
