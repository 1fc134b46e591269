#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/input.hpp"
#include "cli/slow_ranks.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/pca.hpp"
#include "metamr/mpi/ranks.hpp"

// What a command line asks for. An empty path stands for an option that was not given.

namespace metamr::cli {

/// Ranks may differ in these, but for the limit of a stall.
struct WhereOptions {
  LeafOptions leaf{};
  RanksOptions ranks{};
};

struct OutputOptions {
  std::string model;
  std::string test;
  std::string test_labels;
  std::string log;
  std::string trace;
  bool json = false;
  bool force = false;
};

/// How far a run has come, in what it must not do twice.
enum class Milestone : std::uint8_t { none, checkpoint_taken, summary_printed };

/// What a run knows when it begins again after losing ranks.
struct Losses {
  std::vector<Index> ranks;
  std::map<std::string, Index> held_rounds;  ///< as in Survivors
  Milestone reached = Milestone::none;
};

/// What every job takes.
struct JobOptions {
  InputOptions input;
  LoopLimits default_limits;
  LoopOptions loop;
  std::uint64_t seed = 0;
  OutputOptions output;
  CheckpointOptions checkpoint;
  std::vector<SlowRanks> slow;
  Losses losses;
  Stopwatch since_start;         ///< the time limit counts loading too
  bool steps_in_rounds = false;  ///< a round is an epoch of mini-batches
  bool takes_fsp = true;         ///< false also rules out migration
  bool takes_async = true;
  // As given; parsing ends by settling `loop` from them.
  std::optional<double> interval;
  std::optional<Migration> migration;
  std::optional<int> min_ready;
  std::optional<Index> max_delay;
};

struct LinregCommand {
  JobOptions job;
  LinearOptions linear;
  bool one_hot = false;
};

struct LogregCommand {
  JobOptions job;
  LogisticOptions logistic;
};

struct AdmmCommand {
  JobOptions job;
  AdmmOptions admm;
};

template <class Options>
struct ClusteringCommand {
  JobOptions job;
  Options options;
  std::string start;  ///< the file of given centres
  std::string labels_out;
  std::string picture;  ///< only kmeans offers one
  std::optional<Index> picture_width;
};

using KMeansCommand = ClusteringCommand<KMeansOptions>;
using GmmCommand = ClusteringCommand<MixtureOptions>;
using FcmCommand = ClusteringCommand<FuzzyOptions>;

struct PcaCommand {
  JobOptions job;
  PcaOptions pca;
};

struct NmfCommand {
  JobOptions job;
  NmfOptions nmf;
};

struct CnnCommand {
  JobOptions job;
  CnnOptions cnn;
};

struct PredictCommand {
  std::string model;
  InputOptions input;
  std::string out;
  bool shares = false;
  bool force = false;
};

enum class DataKind : std::uint8_t { linear, blobs, classes };

struct GenerateCommand {
  DataKind kind = DataKind::linear;
  Index rows = 1000;
  Index columns = 10;
  Index centers = 3;
  std::optional<double> noise;
  std::uint64_t seed = 0;
  std::optional<Dtype> dtype;
  HeaderLine header = HeaderLine::present;
  std::string out;
  bool json = false;
};

struct InfoCommand {
  bool json = false;
};

using Command = std::variant<InfoCommand, LinregCommand, LogregCommand, AdmmCommand, KMeansCommand, GmmCommand,
                             FcmCommand, PcaCommand, NmfCommand, CnnCommand, PredictCommand, GenerateCommand>;

struct CommandLine {
  enum class Outcome : std::uint8_t { run, show, wrong };

  Outcome outcome = Outcome::run;
  std::string text{};  ///< the help or version to show, or what is wrong
  Command command{};
  WhereOptions where{};
  std::string signature{};  ///< the options that must be alike on all ranks
};

/// Local, and before MPI starts. It prints nothing.
CommandLine parse_command_line(int argc, const char* const* argv);

/// Local. The line with what follows from several options filled in. It is wrong if they do not go together, or do not
/// fit the count of ranks.
CommandLine fit_to_ranks(CommandLine line, int ranks);

/// Each is collective, and throws on failure.
void run(const Level& level, const LinregCommand& command);
void run(const Level& level, const LogregCommand& command);
void run(const Level& level, const AdmmCommand& command);
void run(const Level& level, const KMeansCommand& command);
void run(const Level& level, const GmmCommand& command);
void run(const Level& level, const FcmCommand& command);
void run(const Level& level, const PcaCommand& command);
void run(const Level& level, const NmfCommand& command);
void run(const Level& level, const CnnCommand& command);
void run(const Level& level, const PredictCommand& command);
void run(const Level& level, const GenerateCommand& command);
void run(const Level& level, const InfoCommand& command);

}  // namespace metamr::cli
