#pragma once

#include <cstdint>
#include <vector>

#include "metamr/iterate/setting.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/network_gradient.hpp"

namespace metamr::cnn {

inline double rate_of(const CnnOptions& options) {
  return options.rate.value_or(options.optimizer == Optimizer::adam ? 0.002 : 0.05);
}

/// For all of a rank's rows, in the level's memory.
template <class T>
struct Predictions {
  T* probabilities = nullptr;
  std::int32_t* labels = nullptr;
};

/// The most rows that an evaluation gives a pass at once.
inline constexpr Index evaluated_rows = 1024;

/// The model's scaling with these parameters, for rows that have been checked.
template <class T>
NetworkState<T> state_of(const CnnModel& model, View<const T> parameters) {
  return {.parameters = parameters,
          .shift = static_cast<T>(model.shift),
          .scale = static_cast<T>(model.scale),
          .checks_class_numbers = false};
}

/// What is compiled for each kind of level. All calls are collective.
template <Space S, class T>
struct Training {
  /// Throws on a value that is not finite, a negative weight, or a number that is none of so many classes.
  static void check_values(const LevelIn<S>& level, const Rows<T>& rows, Index classes);

  static CnnFit train(const LevelIn<S>& level, const Dataset<T>& data, const Dataset<T>* held_out,
                      const CnnOptions& options, const std::vector<Setting>& settings, CnnModel model);

  /// Fills in those of the `predictions` that are not null. Rows without targets score 0.
  static CnnScore evaluate(const LevelIn<S>& level, const NetworkGradient<T>& network, const Rows<T>& rows,
                           const NetworkState<T>& state, const Predictions<T>& predictions);

 private:
  /// Sets the model's shift and scale to give the data a mean of 0 and a variance of 1, and returns the rows' total
  /// weight. Throws on a bad value.
  static double standardise(const LevelIn<S>& level, const Rows<T>& rows, CnnModel& model);
};

}  // namespace metamr::cnn
