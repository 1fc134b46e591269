#pragma once

#include <optional>
#include <string>
#include <vector>

#include "metamr/data/load.hpp"

// How a command reads its files.

namespace metamr::cli {

struct JobOptions;

struct InputOptions {
  std::string file;
  std::optional<Dtype> dtype;
  std::vector<std::string> targets;
  std::string labels;
  std::optional<std::string> weights;
  std::vector<std::string> ignore;
  HeaderLine header = HeaderLine::detect;
};

LoadOptions load_options(const InputOptions& input);

/// The same, with any targets left out.
LoadOptions without_targets(LoadOptions options);

/// Reads the --test file like the training data, with all rows weighted alike.
LoadOptions test_options(const JobOptions& job, const Schema& training);

template <class T>
struct TrainingData {
  Dataset<T> training;
  std::optional<Dataset<T>> test{};
};

/// Collective. Reads the test data too, so that a fault in it costs no fit.
template <class T>
TrainingData<T> load_with_targets(const Level& level, const JobOptions& job, bool one_hot);

/// Collective. Calls `work` with a float or a double, as --dtype or else the file says.
template <class Work>
void with_dtype(const Level& level, const InputOptions& input, Work&& work) {
  const Dtype dtype = input.dtype ? *input.dtype : natural_dtype(level, input.file);
  dtype == Dtype::f32 ? work(float{}) : work(double{});
}

}  // namespace metamr::cli
