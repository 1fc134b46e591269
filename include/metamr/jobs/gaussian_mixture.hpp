#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "metamr/jobs/kmeans.hpp"

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* mixture_model_kind = "mixture_model";

enum class Covariance : std::uint8_t { diagonal, full };

/// A weighted sum of k normal distributions. Its arrays are row-major.
struct MixtureModel {
  Index columns = 0;
  Covariance covariance = Covariance::diagonal;
  std::vector<double> weights{};      ///< k, summing to 1
  std::vector<double> centers{};      ///< k × columns
  std::vector<double> covariances{};  ///< k × columns variances, or k × columns × columns
  Schema schema{};

  Index k() const { return static_cast<Index>(weights.size()); }
};

struct MixtureOptions {
  static constexpr LoopLimits default_limits{.rounds = 500, .tolerance = 1e-8};

  Index k = 8;
  Covariance covariance = Covariance::diagonal;
  /// As for k-means, whose clusters give the first weights, centres and covariances. `parallel` tries up to five
  /// partitions, on a sample if the rows are many.
  KMeansInit init = KMeansInit::parallel;
  std::vector<double> centers{};
  std::uint64_t seed = 0;
  /// Added to every variance. Unset: 1e-6, times the column's variance if that is between 0 and 1.
  std::optional<double> variance_floor{};
  /// The tolerance is on the objective's change, relative to it or to 1, whichever is larger. A round that meets it
  /// ends the fit only if the components have all but stopped moving.
  LoopOptions loop{};
  CheckpointOptions checkpoint{};
  /// Fits from different seeded starts, of which the likeliest wins. The loop's limits are for each.
  Index restarts = 1;
};

struct MixtureScore {
  double objective = 0;  ///< the rows' weighted mean log-likelihood, which a fit raises
};

struct MixtureFit {
  MixtureModel model{};
  double objective = 0;  ///< the model's `score` on the training data
  Report report{};       ///< its rounds are the winning restart's; its times and bytes cover the whole fit
};

/// Collective. Expectation-maximisation. A large fit of floats may start in floats, but converges in double precision.
/// A component that loses all its rows stays where it is.
/// Targets in the data are not read. Throws as `fit_kmeans` does, and if a covariance is singular with a given floor.
template <class T>
MixtureFit fit_mixture(const Level& level, const Dataset<T>& data, const MixtureOptions& options = {});

/// Collective. The likeliest component of each of this rank's rows. Throws if the data's columns do not match the
/// model's, and on a value that is not finite.
template <class T>
std::vector<std::int32_t> predict(const Level& level, const MixtureModel& model, const Dataset<T>& data);

/// Collective. Each component's probability for this rank's rows, rows × k.
template <class T>
std::vector<double> memberships(const Level& level, const MixtureModel& model, const Dataset<T>& data);

/// Collective. Throws as `predict` does.
template <class T>
MixtureScore score(const Level& level, const MixtureModel& model, const Dataset<T>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const MixtureModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
MixtureModel load_mixture_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
