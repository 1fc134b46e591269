#pragma once

#include <vector>

#include "metamr/core/record.hpp"

namespace metamr::grid {

/// About how many features and scores a pass holds at a time.
inline constexpr Index tile_cells = Index{1} << 22;

/// One rank's classes.
struct SoftmaxPart {
  Extent classes;
  Index all_classes;
  View<const double> centre;  ///< in the level's memory
  View<const double> point;   ///< in host memory: the coefficients, and then the intercepts
  Extent checked{};           ///< the features whose products are wanted, if any
};

/// Collective over a row of the grid. The shard's weighted sums: this rank's part of the loss, and then the gradient.
/// With features to check, their square matrix of products (see softmax_check.hpp) comes in place of both.
/// Throws on a target that is no class.
template <Space S, class T>
std::vector<double> softmax_sums(const LevelIn<S>& row, const Rows<T>& rows, const SoftmaxPart& part);

#define METAMR_SOFTMAX_SUMS(S, T) \
  template std::vector<double> softmax_sums(const LevelIn<S>&, const Rows<T>&, const SoftmaxPart&)

}  // namespace metamr::grid
