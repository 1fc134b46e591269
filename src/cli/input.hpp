#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "metamr/core/stopwatch.hpp"
#include "metamr/data/load.hpp"

// How a command reads its files.

namespace metamr::cli {

enum class Split : std::uint8_t { block, round_robin, speed };

struct InputOptions {
  std::vector<std::string> files;
  std::optional<Dtype> dtype;
  std::vector<std::string> targets;
  std::string labels;
  bool as_classes = false;
  std::optional<std::string> weights;
  std::vector<std::string> ignore;
  HeaderLine header = HeaderLine::detect;
  TextOptions text;
  FileMapping map = FileMapping::automatic;
  Split split = Split::block;
  std::vector<double> speeds;         ///< one for each rank, or none
  std::function<void()> on_progress;  ///< as in LoadOptions

  /// For messages.
  std::string name() const { return Files{files}.name(); }

  /// For `is_sparse` and `natural_dtype`.
  LoadOptions survey_options() const { return {.text = text, .on_progress = on_progress}; }
};

/// For `on_progress`: throws once `clock` shows `seconds`. Loading gets half a second more, and at least that in all,
/// so that a short load is never cut.
std::function<void()> time_limit_of_loading(Stopwatch clock, double seconds);

/// Collective, as it may measure the ranks' speeds. Loads with these options, or a copy, print each notice once.
LoadOptions load_options(const Level& level, const InputOptions& input);

/// Local. These paths and the input's, with the parts of any folders.
std::vector<std::string> input_paths(const InputOptions& input, std::vector<std::string> others);

/// The same, with any targets left out.
LoadOptions without_targets(LoadOptions options);

/// Reads the --test file like the training data, with all rows weighted alike.
LoadOptions test_options(const LoadOptions& reading, const Schema& training);

/// Collective. Calls `work` with a float or a double, as --dtype or else the file says.
template <class Work>
void with_dtype(const Level& level, const InputOptions& input, Work&& work) {
  const Dtype dtype = input.dtype ? *input.dtype : natural_dtype(level, input.files, input.survey_options());
  dtype == Dtype::f32 ? work(float{}) : work(double{});
}

}  // namespace metamr::cli
