#pragma once

#include <optional>
#include <type_traits>

#include "cli/options.hpp"
#include "cli/summary.hpp"
#include "metamr/data/output_file.hpp"

// The steps that all jobs share.

namespace metamr::cli {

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

/// Collective.
void check_outputs(const Level& level, const JobOptions& job);

/// The --log file, if one was asked for.
class RoundLog {
 public:
  /// Collective.
  RoundLog(const Level& level, const JobOptions& job);

  /// The job's loop options, with a callback that writes to this log while it lives.
  LoopOptions loop();

  /// Collective.
  void close();

 private:
  Level level_;
  LoopOptions loop_;
  std::optional<OutputFile> file_;
};

struct JobFacts {
  Index rows = 0;
  Index columns = 0;
  Dtype dtype = Dtype::f64;
  double load_seconds = 0;
  bool rounds_are_planned = false;  ///< so the round limit is the usual end
};

template <class T>
JobFacts facts_of(const Dataset<T>& data, double load_seconds) {
  return {data.rows(), data.columns(), std::is_same_v<T, float> ? Dtype::f32 : Dtype::f64, load_seconds};
}

/// Collective. Adds what every job reports, and gives notice of a loop that stopped at a limit.
void summarise_job(const Level& level, const JobFacts& facts, const Report& report, Summary& summary);

}  // namespace metamr::cli
