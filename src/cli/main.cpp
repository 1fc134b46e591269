#include <mpi.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <type_traits>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/recovery.hpp"
#include "cli/signal_watch.hpp"
#include "cli/trace_file.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/mpi/environment.hpp"

namespace metamr::cli {
namespace {

enum ExitStatus : int { done = 0, failed = 1, wrong_usage = 2 };

/// Collective. The exit status, if the ranks' command lines leave nothing to run.
std::optional<ExitStatus> settle(const Level& world, const CommandLine& line) {
  using Outcome = CommandLine::Outcome;
  const std::vector<Outcome> outcomes = all_gather(world, line.outcome);
  const std::vector<std::string> texts = all_gather(world, line.outcome == Outcome::run ? line.signature : line.text);
  const auto gravest = std::max_element(outcomes.begin(), outcomes.end()) - outcomes.begin();
  if (outcomes[gravest] == Outcome::wrong) {
    notice(world, detail::text("error: ", gravest > 0 ? detail::text("rank ", gravest, ": ") : "", texts[gravest]));
    return wrong_usage;
  }
  if (outcomes[gravest] == Outcome::show) {
    world.together([&] { print(world, texts[gravest]); });
    return done;
  }
  const auto other =
      std::find_if(texts.begin(), texts.end(), [&](const std::string& text) { return text != texts[0]; });
  if (other == texts.end()) return std::nullopt;
  notice(world,
         detail::text("error: rank 0 is asked for '", texts[0], "' and rank ", other - texts.begin(), " for '", *other,
                      "'; ranks may differ only in --device, --threads, --gpu-memory, --device-path and paths"));
  return wrong_usage;
}

/// Collective.
void tell_of_missing_gpus(const Level& level, Device asked) {
  const bool fell_back = asked == Device::automatic && level.space() == Space::host;
  std::vector<std::string> reasons = all_gather(level, fell_back ? "no GPU (" + survey_gpus().why_none + ")" : "");
  std::erase(reasons, "");
  if (reasons.empty()) return;
  const bool all = std::ssize(reasons) == level.ranks();
  notice(level, reasons[0] + ": running " + (all ? "" : counted(std::ssize(reasons), "rank") + " ") + "on the CPU");
}

/// Null for a subcommand that is no job.
template <class Line>
auto* job_of(Line& line) {
  using Job = std::conditional_t<std::is_const_v<Line>, const JobOptions, JobOptions>;
  return std::visit(
      [](auto& chosen) -> Job* {
        if constexpr (requires { chosen.job; }) return &chosen.job;
        return nullptr;
      },
      line.command);
}

/// On whichever rank has found it, as rank 0 may be among the awaited.
void tell_of_stall(const Stall& stall) {
  if (!stall.is_fatal) return void(std::cerr << "metamr: " + stall.description() + "\n");
  std::cerr << "metamr: error: " + stall.description() + ", the limit of --stall-seconds\n";
  abort_all_ranks(failed);
}

void run_on_ranks(MPI_Comm ranks, const CommandLine& line) {
  LeafOptions leaf = line.where.leaf;
  if (std::holds_alternative<GenerateCommand>(line.command) && leaf.device == Device::automatic) {
    leaf.device = Device::cpu;  // it computes nothing on a GPU
  }
  RanksOptions options = line.where.ranks;
  options.stall.report = tell_of_stall;
  const Ranks level{ranks, choose_leaf(leaf), options};
  level.together([&] {
    if (!std::holds_alternative<InfoCommand>(line.command)) tell_of_missing_gpus(level, leaf.device);
    const JobOptions* const job = job_of(line);
    with_trace(level, job != nullptr ? job->output.trace : "",
               [&] { std::visit([&](const auto& command) { run(level, command); }, line.command); });
  });
}

bool threads_call_mpi(const CommandLine& line) {
  const JobOptions* const job = job_of(line);
  return (job != nullptr && std::holds_alternative<Async>(job->loop.sync)) || signals_need_mpi();
}

int run_command_line(const CommandLine& parsed, const Survivors& survivors) {
  // The ranks must agree on their options, and report failure, without the level that those options describe.
  const Ranks world{survivors.communicator, choose_leaf({.device = Device::cpu, .threads = 1})};
  try {
    CommandLine line = fit_to_ranks(parsed, world.ranks() + static_cast<int>(survivors.lost.size()));
    if (const auto status = settle(world, line)) return *status;
    if (!survivors.lost.empty()) {
      if (job_of(line) == nullptr) {  // what it has printed cannot be taken back
        notice(world, "error: " + describe_losses(survivors.lost) + ", and only a fit goes on after that");
        return failed;
      }
      go_on_without_lost_ranks(world, survivors, *job_of(line));
    }
    run_on_ranks(survivors.communicator, line);
    return exit_status(world);
  } catch (const RankError& error) {
    if (rank_was_lost()) throw;
    notice(world, detail::text("error: ", error.cause()));
    if (world.ranks() > 1) notice(world, detail::text("first seen on rank ", error.rank(), " of ", world.ranks()));
    world.meet();  // a launcher may end all ranks once one has failed
    return failed;
  }
}

}  // namespace
}  // namespace metamr::cli

int main(int argc, char** argv) try {
  // A closed pipe and a file size limit become write errors, which all ranks hear of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  metamr::cli::catch_stop_signals();
  const metamr::cli::CommandLine line = metamr::cli::parse_command_line(argc, argv);
  const metamr::MpiEnvironment mpi{{.any_thread = metamr::cli::threads_call_mpi(line)}};
  const metamr::cli::SignalWatch watch;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    int status = metamr::cli::failed;
    metamr::outlive_lost_ranks(MPI_COMM_WORLD, [&](const metamr::Survivors& survivors) {
      status = metamr::cli::run_command_line(line, survivors);
    });
    return status;
  } catch (const metamr::RankError&) {
    if (rank == 0) throw;
    return metamr::cli::failed;
  }
} catch (...) {
  std::cerr << "metamr: error: " << metamr::detail::current_cause() << '\n';
  return metamr::cli::failed;
}
