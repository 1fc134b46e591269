#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"
#include "metamr/jobs/cnn_model.hpp"

namespace metamr {

enum class Optimizer : std::uint8_t { adam, sgd };

/// How the learning rate changes over all the planned steps.
enum class Schedule : std::uint8_t {
  cosine,  ///< rises over the first 2%, and falls to 0 along a half cosine
  linear,  ///< rises alike, and falls to 0 along a line
  constant,
};

struct Epoch {
  Index number = 0;
  CnnScore training{};  ///< over its steps, each before its update and with dropout
  std::optional<CnnScore> held_out{};
  double seconds = 0;  ///< since the run that ended it began
};

struct CnnOptions {
  static constexpr LoopLimits default_limits{.rounds = std::numeric_limits<Index>::max()};

  std::vector<Layer> layers = parse_layers(default_layers);
  /// Unset: a square of one channel, or else of three, or else a single pixel.
  std::optional<ImageShape> input{};
  Index batch = 128;  ///< over all ranks
  Optimizer optimizer = Optimizer::adam;
  std::optional<double> rate{};  ///< the highest; unset, 0.002 for Adam and 0.05 for SGD
  double momentum = 0.9;         ///< Adam's first decay rate too; its second is 0.999
  double weight_decay = 0;       ///< each step takes rate × this off each parameter, in proportion
  Schedule schedule = Schedule::cosine;
  Precision precision = Precision::tf32;
  std::uint64_t seed = 0;
  Index epochs = 10;  ///< that the schedule spans
  /// Runs on each rank that has one.
  std::function<void(const Epoch&)> on_epoch{};
  /// Can stop sooner. A round is an epoch, and the objective its training loss. The time limit can cut an epoch short.
  /// A loss that changes by no more than the tolerance ends the fit as stalled, never as converged.
  /// Under Fsp the interval is a step's, and a slow rank gives each batch fewer rows. Rows cannot migrate.
  LoopOptions loop{};
  /// An interrupt or the time limit saves in mid-epoch. A run resumed with other `epochs` follows the new schedule.
  CheckpointOptions checkpoint{};
};

struct CnnFit {
  CnnModel model;
  std::vector<Epoch> epochs{};
  Report report{};
};

/// Collective. Trains a classifier on data with a target column for each class, or with class numbers. Each rank
/// shuffles its own rows, and gives each batch its share. All ranks get the same model.
/// Throws if the layers do not fit, on a value that is not finite, and if the loss stops being finite.
template <class T>
CnnFit fit_cnn(const Level& level, const Dataset<T>& data, const CnnOptions& options = {},
               const Dataset<T>* held_out = nullptr);

}  // namespace metamr
