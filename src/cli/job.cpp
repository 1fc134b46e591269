#include "cli/job.hpp"

#include <cctype>
#include <limits>
#include <map>

#include "cli/console.hpp"
#include "cli/number_text.hpp"

namespace metamr::cli {
namespace {

/// Gives notice of the first two classes that differ only in case or in a closing full stop.
void tell_of_twin_classes(const Level& level, const std::vector<std::string>& classes) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : classes) {
    std::string plain = name.substr(0, name.find_last_not_of('.') + 1);
    for (char& c : plain) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const auto [twin, is_new] = seen.emplace(plain, name);
    if (is_new) continue;
    return notice(
        level, detail::text("'", twin->second, "' and '", name, "' are two classes; spell them alike if they are one"));
  }
}

}  // namespace

LoadOptions load_options(const InputOptions& input) {
  LoadOptions options{.targets = {input.targets.begin(), input.targets.end()},
                      .labels = input.labels,
                      .ignore = {input.ignore.begin(), input.ignore.end()},
                      .header = input.header};
  if (input.weights) options.weights = *input.weights;
  return options;
}

LoadOptions without_targets(LoadOptions options) {
  options.ignore.insert(options.ignore.end(), options.targets.begin(), options.targets.end());
  options.targets.clear();
  options.has_targets = false;
  return options;
}

LoadOptions test_options(const JobOptions& job, const Schema& training) {
  return {.labels = job.output.test_labels, .like = training, .header = job.input.header};
}

template <class T>
TrainingData<T> load_with_targets(const Level& level, const JobOptions& job, bool one_hot) {
  LoadOptions reading = load_options(job.input);
  reading.one_hot = one_hot;
  TrainingData<T> data{load<T>(level, job.input.file, reading)};
  if (!job.output.test.empty()) data.test = load<T>(level, job.output.test, test_options(job, data.training.schema()));
  if (data.test && data.test->targets() != data.training.targets()) {
    detail::fail(job.output.test, " has ", counted(data.test->targets(), "target"), ", but ", job.input.file, " has ",
                 data.training.targets(), "; give both the same");
  }
  tell_of_twin_classes(level, data.training.schema().classes);
  return data;
}

template TrainingData<float> load_with_targets(const Level&, const JobOptions&, bool);
template TrainingData<double> load_with_targets(const Level&, const JobOptions&, bool);

void check_outputs(const Level& level, const JobOptions& job) {
  check_outputs(level, {job.output.model, job.output.log},
                {job.input.file, job.input.labels, job.output.test, job.output.test_labels});
}

RoundLog::RoundLog(const Level& level, const JobOptions& job) : level_(level), loop_(job.loop) {
  level.together([&] {
    if (level.rank() != 0 || job.output.log.empty()) return;
    file_.emplace(job.output.log, OutputFile::Mode::in_place);
    file_->write("round,objective,change,seconds\n");
  });
}

LoopOptions RoundLog::loop() {
  LoopOptions options = loop_;
  if (!file_) return options;
  options.on_round = [this](const RoundEnd& round) {
    std::string line = std::to_string(round.number);
    for (const double value : {round.objective, round.change, round.seconds}) {
      line += ',';
      append_number(line, value == unsettled ? std::numeric_limits<double>::infinity() : value);
    }
    file_->write(line + '\n');
  };
  return options;
}

void RoundLog::close() {
  level_.together([&] {
    if (file_) file_->commit();
  });
}

void summarise_job(const Level& level, const JobFacts& facts, const Report& report, Summary& summary) {
  const std::string device = device_name(level);
  const std::string dtype = facts.dtype == Dtype::f32 ? "f32" : "f64";
  summary.set("rows", facts.rows);
  summary.set("columns", facts.columns);
  summary.set("dtype", dtype);
  summary.set("ranks", Index{level.ranks()});
  summary.set("device", device);
  summary.set("rounds", report.rounds);
  summary.set("converged", report.converged());
  summary.set("stop_reason", std::string{to_string(report.reason)});
  summary.set("seconds", report.seconds);
  summary.set("load_seconds", facts.load_seconds);
  summary.set("bytes_sent", report.bytes_sent());
  for (std::size_t rank = 0; rank < report.ranks.size(); ++rank) {
    const std::string key = detail::text("each_rank/", rank, '/');
    summary.set(key + "map_seconds", report.ranks[rank].map_seconds);
    summary.set(key + "exchange_seconds", report.ranks[rank].exchange_seconds);
    summary.set(key + "wait_seconds", report.ranks[rank].wait_seconds);
    summary.set(key + "bytes_sent", report.ranks[rank].bytes_sent);
  }

  summary.say("data", detail::text(counted(facts.rows, "row"), " of ", counted(facts.columns, "feature"), " in ", dtype,
                                   ", loaded in ", rounded(facts.load_seconds, 3), " s"));
  const bool as_planned = facts.rounds_are_planned && report.reason == StopReason::round_limit;
  const char* const ending = as_planned ? "ended" : "not converged";
  summary.say("fit",
              detail::text(report.converged() ? "converged" : ending, " after ", counted(report.rounds, "round"), ", ",
                           rounded(report.seconds, 3), " s on ", counted(level.ranks(), "rank"), " (", device, ")"));
  if (report.converged()) return;
  if (as_planned) return notice(level, "stopped at the round limit; raise --epochs to train for longer");
  if (report.reason == StopReason::stalled) {
    return notice(level, "not converged: the problem is too ill-conditioned for this solver in " + std::string{dtype} +
                             "; try --dtype f64 or another --solver");
  }
  const bool timed_out = report.reason == StopReason::time_limit;
  notice(level, detail::text("not converged: stopped at the ", timed_out ? "time" : "round", " limit after ",
                             counted(report.rounds, "round"), "; raise ", timed_out ? "--max-seconds" : "--max-rounds",
                             " or --tol"));
}

}  // namespace metamr::cli
