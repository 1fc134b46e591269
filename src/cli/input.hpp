#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "metamr/data/load.hpp"

// How a command reads its files.

namespace metamr::cli {

struct JobOptions;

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
  std::vector<double> speeds;  ///< one for each rank, or none

  /// For messages.
  std::string name() const { return Files{files}.name(); }
};

/// Collective, as it may measure the ranks' speeds. Loads with these options, or a copy, print each notice once.
LoadOptions load_options(const Level& level, const InputOptions& input);

/// Local. These paths and the input's, with the parts of any folders.
std::vector<std::string> input_paths(const InputOptions& input, std::vector<std::string> others);

/// The same, with any targets left out.
LoadOptions without_targets(LoadOptions options);

/// Reads the --test file like the training data, with all rows weighted alike.
LoadOptions test_options(const JobOptions& job, const LoadOptions& reading, const Schema& training);

/// `Matrix` is SparseMatrixView<T> for sparse rows.
template <class T, class Matrix = MatrixView<const T>>
struct TrainingData {
  Dataset<T, Matrix> training;
  std::optional<Dataset<T, Matrix>> test{};
  double known_share = 1;  ///< of the test rows, whose label is a class of the training data

  /// From the score of the test data, which leaves out the other rows: those count as wrong.
  double test_accuracy(double scored) const { return scored * known_share; }

  /// They have no loss, so there may be none.
  double test_loss(double scored) const { return known_share > 0 ? scored : NAN; }
};

/// Collective. Reads the test data too, so that a fault in it costs no fit.
template <class T, class Matrix = MatrixView<const T>>
TrainingData<T, Matrix> load_with_targets(const Level& level, const JobOptions& job, bool has_classes);

/// Collective. Whether the input is LIBSVM.
inline bool is_sparse(const Level& level, const InputOptions& input) {
  return metamr::is_sparse(level, input.files, {.text = input.text});
}

/// Collective. Calls `work` with a float or a double, as --dtype or else the file says.
template <class Work>
void with_dtype(const Level& level, const InputOptions& input, Work&& work) {
  const Dtype dtype = input.dtype ? *input.dtype : natural_dtype(level, input.files, {.text = input.text});
  dtype == Dtype::f32 ? work(float{}) : work(double{});
}

}  // namespace metamr::cli
