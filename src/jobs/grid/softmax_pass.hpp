#pragma once

#include <vector>

#include "metamr/core/record.hpp"

namespace metamr::grid {

/// One rank's classes.
struct SoftmaxPart {
  Extent classes;
  Index all_classes;
  View<const double> centre;  ///< in the level's memory
  View<const double> point;   ///< in host memory: the coefficients, and then the intercepts
};

/// Collective over a row of the grid. The shard's weighted sums: this rank's part of the loss, and then the gradient.
/// Throws on a target that is no class.
template <Space S, class T>
std::vector<double> softmax_sums(const LevelIn<S>& row, const Rows<T>& rows, const SoftmaxPart& part);

#define METAMR_SOFTMAX_SUMS(S, T) \
  template std::vector<double> softmax_sums(const LevelIn<S>&, const Rows<T>&, const SoftmaxPart&)

}  // namespace metamr::grid
