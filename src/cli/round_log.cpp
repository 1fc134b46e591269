#include "cli/round_log.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <map>
#include <utility>

#include "cli/existing_file.hpp"
#include "cli/number_text.hpp"
#include "cli/output_format.hpp"
#include "cli/recovery.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/jobs/restart_stage.hpp"

namespace metamr::cli {
namespace {

constexpr std::string_view plain_header = "round,objective,change,seconds\n";
constexpr std::string_view interval_header = "round,objective,change,seconds,interval,share\n";
constexpr Index plain_delimiters = 3;

std::string with_delimiter(std::string_view text, char delimiter) {
  std::string changed{text};
  std::ranges::replace_if(
      changed, [](char c) { return c == ',' || c == '\t'; }, delimiter);
  return changed;
}

/// How many rounds the checkpoint holds of each of its loops, such as restarts, in the order of their numbers. Those
/// that the ranks hold of a stage count before the file's, whose path may be empty.
std::vector<Index> saved_rounds(const Level& leaf, const std::string& checkpoint,
                                const std::map<std::string, Index>& held = {}) {
  std::map<std::string, Index> stages;
  for (const auto& [stage, count] : held) stages[stage.empty() ? "rounds" : stage + "/rounds"] = count;
  if (!checkpoint.empty() && OutputFile::replaces_content(checkpoint)) {
    for (const auto& [name, tensor] : load_tensors(leaf, checkpoint, checkpoint_kind).tensors) {
      if (name == "rounds" || name.ends_with("/rounds")) stages.emplace(name, tensor.values<Index>().at(0));
    }
  }
  std::map<std::pair<std::size_t, std::string>, Index> loops;
  for (const auto& [name, count] : stages) {
    // A loop goes on in stages such as `continued1`, and a later restart's in `start1.continued1`.
    const std::size_t place = name.find(restart_stage_prefix);
    const std::string loop = place == std::string::npos ? name
                             : place == 0               ? "rounds"
                                                        : name.substr(0, place - 1) + "/rounds";
    loops[{loop.size(), loop}] += count;
  }
  std::vector<Index> rounds;
  rounds.reserve(loops.size());
  for (const auto& loop : loops) rounds.push_back(loop.second);
  return rounds;
}

}  // namespace

bool starts_log(std::string_view start) {
  const std::string text = with_delimiter(start, ',');
  return text.starts_with(plain_header) || text.starts_with(interval_header);
}

RoundLog::RoundLog(const Level& level, const JobOptions& job)
    : level_(level),
      loop_(job.loop),
      path_(level.rank() == 0 ? job.output.log : ""),
      checkpoint_(job.checkpoint.path),
      delimiter_(table_format(path_).delimiter),
      has_intervals_(std::holds_alternative<Fsp>(job.loop.sync)) {
  loop_.seconds -= job.since_start.seconds();
  loop_.slowdown = slowdown_of(job.slow, level.ranks(), job.seed);
  level.together([&] {
    if (path_.empty()) return;
    const bool reads_file = job.checkpoint.resume || job.losses.reached >= Milestone::checkpoint_taken;
    if (reads_file || !job.losses.ranks.empty()) keep_lines(reads_file ? checkpoint_ : "", job.losses.held_rounds);
    // With a checkpoint it opens at the first round: a run that is refused must leave the log of the run that saved.
    if (checkpoint_.empty()) file();
  });
}

void RoundLog::keep_lines(const std::string& checkpoint, const std::map<std::string, Index>& held_rounds) {
  if (!OutputFile::replaces_content(path_)) return;
  const std::string start = with_delimiter(ExistingFile{path_}.read(interval_header.size()), ',');
  if (!starts_log(start)) return;
  const std::vector<Index> rounds = saved_rounds(level_.local(), checkpoint, held_rounds);
  has_intervals_ = has_intervals_ || (!rounds.empty() && start == interval_header);
  kept_ = saved_lines(rounds);
}

std::string RoundLog::header() const {
  return with_delimiter(has_intervals_ ? interval_header : plain_header, delimiter_);
}

/// The log's whole lines of these loops' rounds, loop by loop. A line is of the first loop that has such a round and
/// has no line for it yet, so those that ran ahead of the checkpoint are left out.
std::string RoundLog::saved_lines(const std::vector<Index>& rounds) const {
  std::vector<std::string> lines(rounds.size());
  std::vector<Index> last(rounds.size());
  std::ifstream log{path_};
  for (std::string line; std::getline(log, line) && !log.eof();) {
    const Index number = number_in<Index>(line.substr(0, line.find_first_of(",\t"))).value_or(0);
    std::size_t loop = 0;
    while (loop < rounds.size() && (number <= last[loop] || number > rounds[loop])) ++loop;
    if (loop == rounds.size()) continue;
    last[loop] = number;
    line = with_delimiter(line, ',');
    if (has_intervals_ && std::ranges::count(line, ',') == plain_delimiters) line += ",0,1";  // a whole pass
    lines[loop] += with_delimiter(line, delimiter_) + '\n';
  }
  std::string all;
  for (const std::string& of_loop : lines) all += of_loop;
  return all;
}

void RoundLog::rewrite(const std::string& lines) const {
  OutputFile whole{path_};
  whole.write(header() + lines);
  whole.commit();
}

OutputFile& RoundLog::file() {
  if (file_) return *file_;
  if (kept_.empty()) {
    file_.emplace(path_, OutputFile::Mode::in_place).write(header());
  } else {
    rewrite(kept_);
    file_.emplace(path_, OutputFile::Mode::append);
  }
  return *file_;
}

void RoundLog::write(const RoundEnd& round) {
  std::string line = std::to_string(round.number);
  std::vector<double> values{round.objective, round.change, round.seconds};
  if (has_intervals_) values.insert(values.end(), {round.interval, round.share});
  for (const double value : values) {
    line += delimiter_;
    append_number(line, value == unsettled ? std::numeric_limits<double>::infinity() : value);
  }
  file().write(line + '\n');
}

LoopOptions RoundLog::loop() {
  LoopOptions options = loop_;
  if (path_.empty()) return options;
  options.on_round = [this](const RoundEnd& round) {
    try {
      if (!failure_) write(round);
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
  };
  return options;
}

void RoundLog::close() {
  level_.together([&] {
    if (failure_) std::rethrow_exception(failure_);
    if (path_.empty()) return;
    file().commit();
    if (kept_.empty()) return;
    // A restart that had met a limit has gone on after the lines of later ones.
    const std::vector<Index> rounds = saved_rounds(level_.local(), checkpoint_);
    if (rounds.size() > 1) rewrite(saved_lines(rounds));
  });
}

}  // namespace metamr::cli
