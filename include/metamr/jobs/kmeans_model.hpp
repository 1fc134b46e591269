#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "metamr/core/level.hpp"
#include "metamr/data/dataset.hpp"

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* kmeans_model_kind = "kmeans_model";

/// Labels a row with the number of its nearest centre, as double precision finds it, and of equals the first.
struct KMeansModel {
  Index columns = 0;
  std::vector<double> centers{};  ///< k × columns, row-major
  Schema schema{};

  Index k() const { return columns > 0 ? static_cast<Index>(centers.size()) / columns : 0; }
};

/// Over all ranks.
struct KMeansScore {
  double inertia = 0;          ///< the weighted sum of squared distances from the rows to their centres
  std::vector<Index> sizes{};  ///< for each centre, its rows of a weight above 0
};

/// Collective. The labels of this rank's rows. Throws if the data's columns do not match the model's,
/// on a value that is not finite, and on a negative weight.
template <class T>
std::vector<std::int32_t> predict(const Level& level, const KMeansModel& model, const Dataset<T>& data);

/// Collective. Throws as `predict` does.
template <class T>
KMeansScore score(const Level& level, const KMeansModel& model, const Dataset<T>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const KMeansModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
KMeansModel load_kmeans_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
