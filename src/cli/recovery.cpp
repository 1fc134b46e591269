#include "cli/recovery.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/signal_watch.hpp"
#include "cli/summary.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/output_file.hpp"
#include "metamr/iterate/stop_signals.hpp"

namespace metamr::cli {
namespace {

int agreed_signal = 0;
bool reached_all_ranks = false;
Milestone last_milestone = Milestone::none;

/// They last until the process ends, so that a late signal cannot cut off the results.
const StopSignals& stop_signals() {
  static const StopSignals signals;
  return signals;
}

/// For a rank that is lost, by its present number.
void remove_rank(JobOptions& job, int rank) {
  std::vector<double>& speeds = job.input.speeds;
  if (!speeds.empty()) speeds.erase(speeds.begin() + rank);
  if (!speeds.empty() && std::ranges::max(speeds) == 0) std::ranges::fill(speeds, 1);
  std::erase_if(job.slow, [&](const SlowRanks& entry) { return entry.rank == rank; });
  for (SlowRanks& entry : job.slow) {
    if (entry.rank > rank) --*entry.rank;
  }
}

}  // namespace

CheckpointOptions begin_recovery(const Level& level, const JobOptions& job) {
  CheckpointOptions options = job.checkpoint;
  if (options.path.empty()) return options;
  options.interrupt = stop_signals().flag();
  options.scores_when_interrupted = false;
  options.on_unsaved_end = [level](const std::string& cause) {
    notice(level, "the checkpoint lacks the end of the fit: " + cause);
  };
  if (job.losses.reached >= Milestone::checkpoint_taken) return options;
  level.together([&] {
    const bool starts_over = level.rank() == 0 && job.output.force && !options.resume;
    if (starts_over && OutputFile::replaces_content(options.path)) OutputFile{options.path}.commit();
  });
  note_milestone(Milestone::checkpoint_taken);
  if (std::error_code error; options.resume && !std::filesystem::exists(options.path, error)) {
    notice(level, "there is no checkpoint " + options.path + " yet: starting from the beginning");
  }
  return options;
}

void note_milestone(Milestone milestone) { last_milestone = std::max(last_milestone, milestone); }

void go_on_without_lost_ranks(const Level& world, const Survivors& survivors, JobOptions& job) {
  note_milestone(std::ranges::max(all_gather(world, last_milestone)));
  const std::vector<int>& lost = survivors.lost;
  job.losses = {{lost.begin(), lost.end()}, survivors.held_rounds, last_milestone};
  // Out of time, a fit that starts from the beginning could replace a finished model, and a held one would be dropped.
  const bool starts_over = survivors.held_rounds.empty();
  if (starts_over) job.since_start = {};
  job.input.on_progress = time_limit_of_loading(job.since_start, starts_over ? job.loop.seconds : HUGE_VAL);
  std::for_each(lost.rbegin(), lost.rend(), [&](int rank) { remove_rank(job, rank); });
  Async* const async = std::get_if<Async>(&job.loop.sync);
  if (async != nullptr && async->min_ready > world.ranks()) async->min_ready = world.ranks();
  notice(world, describe_losses(lost) + ": going on with " + counted(world.ranks(), "rank"));
}

std::string describe_losses(const std::vector<int>& ranks) {
  return ranks.size() == 1 ? "rank " + listed(ranks) + " was lost" : "ranks " + listed(ranks) + " were lost";
}

void tell_progress(const Level& level, const CheckpointOptions& checkpoint, const std::string& message) {
  constexpr int wait_milliseconds = 10;
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  while (level.rank() == 0 && checkpoint.interrupt != nullptr && ::poll(&writable, 1, wait_milliseconds) <= 0) {
    if (*checkpoint.interrupt) return;
  }
  notice(level, message);
}

bool ended_by_signal(const Level& level, const JobOptions& job, const Report& report) {
  if (report.reason != StopReason::interrupted) return false;
  const auto [least, greatest] = std::ranges::minmax(all_gather(level, stop_signals().received()));
  agreed_signal = greatest;
  reached_all_ranks = least != 0;
  std::error_code error;
  const bool is_saved = std::filesystem::file_size(job.checkpoint.path, error) > 0 && !error;  // pca may save none
  const std::string saved = " and saved in " + job.checkpoint.path + "; run again with --resume to go on";
  notice(level, stopped_by(agreed_signal) + (is_saved ? saved : "; nothing was saved"));
  return true;
}

int exit_status(const Level& world) {
  if (agreed_signal == 0) return 0;
  if (reached_all_ranks && world.rank() == 0) fail_launcher(agreed_signal, world.ranks());
  return status_after(agreed_signal);
}

}  // namespace metamr::cli
