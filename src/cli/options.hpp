#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/input.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/mpi/ranks.hpp"

// What a command line asks for. An empty path stands for an option that was not given.

namespace metamr::cli {

/// Ranks may differ in these.
struct WhereOptions {
  LeafOptions leaf{};
  RanksOptions ranks{};
};

struct OutputOptions {
  std::string model;
  std::string test;
  std::string test_labels;
  std::string log;
  bool json = false;
};

/// What every job takes.
struct JobOptions {
  InputOptions input;
  LoopOptions loop;
  std::uint64_t seed = 0;
  OutputOptions output;
  CheckpointOptions checkpoint;
};

struct LinregCommand {
  JobOptions job;
  LinearOptions linear;
  bool one_hot = false;
};

struct KMeansCommand {
  JobOptions job;
  KMeansOptions kmeans;
  std::string start;  ///< the file of given centres
  std::string labels_out;
  std::string picture;
  std::optional<Index> picture_width;
};

struct CnnCommand {
  JobOptions job;
  CnnOptions cnn;
};

struct PredictCommand {
  std::string model;
  InputOptions input;
  std::string out;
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

using Command = std::variant<InfoCommand, LinregCommand, KMeansCommand, CnnCommand, PredictCommand, GenerateCommand>;

/// Each is collective, and throws on failure.
void run(const Level& level, const LinregCommand& command);
void run(const Level& level, const KMeansCommand& command);
void run(const Level& level, const CnnCommand& command);
void run(const Level& level, const PredictCommand& command);
void run(const Level& level, const GenerateCommand& command);
void run(const Level& level, const InfoCommand& command);

}  // namespace metamr::cli
