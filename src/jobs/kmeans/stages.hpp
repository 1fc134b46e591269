#pragma once

#include <cstdint>
#include <vector>

#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/kmeans.hpp"

// The stages of a fit, compiled once for each kind of memory. Each is collective, and takes rows without targets.

namespace metamr::kmeans {

/// Over all ranks.
struct Weights {
  Index rows = 0;
  Index positive = 0;  ///< rows of a weight above 0
  double largest = 0;
};

/// Reads only the weights. Throws, naming the row, on one that is negative or not finite.
template <Space S, class T>
Weights survey_weights(const LevelIn<S>& level, const Rows<T>& rows, Index all_rows);

/// The k × columns centres that `options.init` asks for, with this seed in place of the options'.
template <Space S, class T>
Buffer<double> choose_start(const LevelIn<S>& level, const Rows<T>& rows, const Weights& weights,
                            const KMeansOptions& options, std::uint64_t seed);

template <Space S, class T>
Checkpoint open_checkpoint(const LevelIn<S>& level, const Rows<T>& rows, const CheckpointOptions& options,
                           const std::vector<Setting>& settings);

/// Runs the loop, which may have no rounds, and labels the rows by the centres that it ends with.
/// The fit's model has no schema. Throws, naming row and column, on a value that is not finite.
template <Space S, class T>
KMeansFit run_lloyd(const LevelIn<S>& level, const Rows<T>& rows, Buffer<double> centers, const LoopOptions& loop,
                    bool skip, Checkpoint& checkpoint);

}  // namespace metamr::kmeans
