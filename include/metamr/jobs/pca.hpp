#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "metamr/data/dataset.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"

// Principal component analysis. Each call takes dense or sparse rows, works in double, and reads no targets.

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* pca_model_kind = "pca_model";

/// A row x has the scores (x − mean) · components[j].
struct PcaModel {
  Index columns = 0;
  /// k × columns, row-major and orthonormal. The entry of greatest magnitude in each is positive.
  std::vector<double> components{};
  std::vector<double> variances{};  ///< of each score, falling: the sum of its squares over `weight` − 1
  std::vector<double> mean{};
  double total_variance = 0;  ///< of all columns, in the same way
  double weight = 0;          ///< of the training rows: without weights, their count
  Schema schema{};

  Index k() const { return static_cast<Index>(variances.size()); }
};

enum class PcaSolver : std::uint8_t {
  automatic,   ///< `covariance` up to 2,048 columns, unless the rows are fewer than those, or very sparse
  covariance,  ///< one pass, and a matrix of columns × columns
  subspace,    ///< subspace iteration: a pass in each round
};

/// The seed, the loop and the checkpoint are for subspace iteration. The covariance has no rounds, and saves nothing.
struct PcaOptions {
  static constexpr LoopLimits default_limits{.rounds = 1000, .tolerance = 1e-8};

  Index k = 2;
  PcaSolver solver = PcaSolver::automatic;
  std::uint64_t seed = 0;
  /// The tolerance is on each component's ‖C·v − variance × v‖ over its variance, for the covariance C.
  /// A round needs exact totals, so it runs under Bsp and with a lossless exchange whatever is asked. Rows may migrate.
  LoopOptions loop{};
  CheckpointOptions checkpoint{};
};

struct PcaScore {
  double explained = 0;  ///< the components' share of the rows' squared distances from the model's mean; 1 if all are 0
  double error = 0;      ///< the root of the weighted sum of what they leave
};

struct PcaFit {
  PcaModel model{};
  double explained = 0;                     ///< as in PcaScore
  PcaSolver solver = PcaSolver::automatic;  ///< the one that gave the model
  Report report{};                          ///< its objective is the sum of the variances
};

/// Collective. All ranks get the same model. A row's weight counts as so many copies of it. Throws unless k is from 1
/// to the count of columns and of rows, and the weights sum to at least 2; and, naming its place, on a value that is
/// not finite or a negative weight.
template <class T, class Matrix>
PcaFit fit_pca(const Level& level, const Dataset<T, Matrix>& data, const PcaOptions& options = {});

/// Collective. The scores of this rank's rows: rows × k. Throws if the data's columns do not match the model's, and on
/// a value that is not finite.
template <class T, class Matrix>
std::vector<double> predict(const Level& level, const PcaModel& model, const Dataset<T, Matrix>& data);

/// Collective. Throws as `predict` does.
template <class T, class Matrix>
PcaScore score(const Level& level, const PcaModel& model, const Dataset<T, Matrix>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const PcaModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
PcaModel load_pca_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
