#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "metamr/data/dataset.hpp"
#include "metamr/jobs/network.hpp"

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* cnn_model_kind = "cnn_model";

struct CnnModel {
  Network network;
  std::vector<double> parameters{};
  double shift = 0;  ///< the network sees (x - shift) × scale
  double scale = 1;
  Schema schema{};
};

/// Weighted means over all ranks' rows.
struct CnnScore {
  double loss = 0;
  double accuracy = 0;
};

/// Collective. The probabilities of the classes for each of this rank's rows, in the data's full precision.
/// Throws if the data's columns do not match the model's.
template <class T>
std::vector<double> probabilities(const Level& level, const CnnModel& model, const Dataset<T>& data);

/// Collective. The number of the likeliest class of each of this rank's rows. Throws as `probabilities` does.
template <class T>
std::vector<std::int32_t> predict(const Level& level, const CnnModel& model, const Dataset<T>& data);

/// Collective. Throws as `predict` does, and on a value that is not finite or a negative weight.
template <class T>
CnnScore score(const Level& level, const CnnModel& model, const Dataset<T>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const CnnModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
CnnModel load_cnn_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
