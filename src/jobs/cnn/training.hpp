#pragma once

#include <vector>

#include "metamr/iterate/setting.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/network_gradient.hpp"

namespace metamr::cnn {

inline double rate_of(const CnnOptions& options) {
  return options.rate.value_or(options.optimizer == Optimizer::adam ? 0.002 : 0.05);
}

/// What is compiled for each kind of level. All calls are collective.
template <Space S, class T>
struct Training {
  /// Throws on a value that is not finite, or a negative weight.
  static void check_values(const LevelIn<S>& level, const Rows<T>& rows);

  static CnnFit train(const LevelIn<S>& level, const Dataset<T>& data, const Dataset<T>* held_out,
                      const CnnOptions& options, const std::vector<Setting>& settings, CnnModel model);

  /// Fills in `probabilities`, in the level's memory, if that is not null. Rows without targets then score 0.
  static CnnScore evaluate(const LevelIn<S>& level, const NetworkGradient<T>& network, const Rows<T>& rows,
                           const NetworkState<T>& state, T* probabilities);

 private:
  /// Sets the model's shift and scale to give the data a mean of 0 and a variance of 1, and returns the rows' total
  /// weight. Throws on a bad value.
  static double standardise(const LevelIn<S>& level, const Rows<T>& rows, CnnModel& model);
};

}  // namespace metamr::cnn
