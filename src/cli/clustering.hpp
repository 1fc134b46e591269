#pragma once

#include <optional>
#include <vector>

#include "cli/output_check.hpp"
#include "cli/results.hpp"

namespace metamr::cli {

/// What a clustering command reads.
template <class T>
struct ClusteringInput {
  Dataset<T> data;
  OutputRows rows;  ///< with ids only if labels are to be written
  std::optional<Dataset<T>> test{};
  std::vector<double> centers{};  ///< of the --init file, matched to the data's features
};

/// Collective. Checks every output, and returns where the labels go.
RowFile check_outputs(const Level& level, const ClusteringCommand& command, Index k, const std::string& picture = {});

/// Collective. Reads all before the fit, so that a fault in any of it costs none.
template <class T>
ClusteringInput<T> load_for_clustering(const Level& level, const ClusteringCommand& command, Index k);

}  // namespace metamr::cli
