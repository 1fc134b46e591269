#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "jobs/cnn/pace.hpp"
#include "metamr/core/random.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/network_gradient.hpp"

// A training step needs nothing from the host: its count lives in the level's memory, so it can be replayed.

namespace metamr::cnn {

struct StepState {
  Index step;  ///< finished, over all epochs
  std::uint64_t dropout_seed;
  double rate;
  double usual_weight;      ///< of a batch of this length. Its own would cancel the weights of small batches
  double first_correction;  ///< Adam's, for moments that start at 0
  double second_correction;
  NetworkLoss epoch;
};

/// The settings that steps read.
struct Course {
  static constexpr double second_decay = 0.999;

  Index all_rows;
  Index own_rows;
  double mean_weight;
  Index batch;
  Index steps_per_epoch;
  double planned_steps;
  std::uint64_t seed;
  Optimizer optimizer;
  Schedule schedule;
  double rate;
  double momentum;
  double weight_decay;

  /// This rank's rows in an epoch's first steps: its share of all ranks'.
  METAMR_HD Index rows_before(Index step) const {
    const Index all = step * batch;
    if (all >= all_rows) return own_rows;
    if (own_rows == all_rows) return all;
    return static_cast<Index>(static_cast<double>(all) * static_cast<double>(own_rows) / static_cast<double>(all_rows));
  }

  METAMR_HD Index rows_in(Index step) const { return rows_before(step + 1) - rows_before(step); }

  /// The most that this rank has in any step.
  Index capacity() const {
    Index most = 0;
    for (Index i = 0; i < steps_per_epoch; ++i) most = detail::greater(most, rows_in(i));
    return most;
  }

  METAMR_HD double rate_at(double step) const {
    if (schedule == Schedule::constant) return rate;
    const double done = step / planned_steps;
    const double fall = schedule == Schedule::cosine ? (1 + std::cos(std::numbers::pi * done)) / 2 : 1 - done;
    return rate * fall * std::fmin((step + 1) / (planned_steps / 50), 1.0);
  }
};

/// Every batch has the same shape. Rows beyond a short one's end have weight 0, and all such rows hold zeros.
template <class T>
struct Batch {
  View<Index> positions;
  T* x;
  T* y;
  T* weights;
};

/// For each row of the batch, and once at least.
template <class T>
struct BeginStep {
  Course course;
  Rows<T> data;
  Batch<T> batch;
  StepState* state;
  Stride stride;

  METAMR_HD void operator()(Index i) const {
    const Index step = state->step;
    if (i == 0) {
      state->dropout_seed = random_bits(course.seed + 1, step);
      state->rate = course.rate_at(static_cast<double>(step));
      const Index left = course.all_rows - step % course.steps_per_epoch * course.batch;
      state->usual_weight = course.mean_weight * static_cast<double>(detail::lesser(left, course.batch));
      state->first_correction = 1 / (1 - std::pow(course.momentum, static_cast<double>(step + 1)));
      state->second_correction = 1 / (1 - std::pow(Course::second_decay, static_cast<double>(step + 1)));
    }
    if (i >= batch.positions.size()) return;
    const Index share = course.rows_in(step % course.steps_per_epoch);
    const Index taken = stride.rows_of(share);
    batch.positions[i] = -1;
    batch.weights[i] = 0;
    if (i >= taken) return;
    const Index place = step / course.steps_per_epoch * data.size() +
                        course.rows_before(step % course.steps_per_epoch) - stride.lag + i;
    const std::uint64_t order = random_bits(random_bits(course.seed + 2, data.shard_index), place / data.size());
    batch.positions[i] = Permutation{data.size(), order}[place % data.size()];
    batch.weights[i] = data[batch.positions[i]].weight * (static_cast<T>(share) / static_cast<T>(taken));
  }
};

/// For each feature and target of the batch. Features that stream are in the batch already, as they are stored.
template <class T>
struct GatherBatch {
  Rows<T> data;
  Batch<T> batch;
  T shift;
  T scale;

  METAMR_HD void operator()(Index value) const {
    const Index features = data.x.columns();
    const Index row = value / (features + data.y.columns());
    const Index column = value - row * (features + data.y.columns());
    const Index position = batch.positions[row];
    const bool counts = batch.weights[row] > 0;
    if (column < features) {
      T& cell = batch.x[row * features + column];
      cell = !counts ? 0 : ((data.streams() ? cell : data.x[position][column]) - shift) * scale;
    } else {
      batch.y[row * data.y.columns() + column - features] = !counts ? 0 : data.y[position][column - features];
    }
  }
};

/// For each parameter. A batch without weight changes none.
template <class T>
struct EndStep {
  Course course;
  const NetworkLoss* loss;
  const T* gradient;
  T* parameters;
  T* first_moments;
  T* second_moments;
  StepState* state;

  METAMR_HD void operator()(Index i) const {
    if (i == 0) {
      ++state->step;
      state->epoch = state->epoch + *loss;
    }
    if (loss->weight == 0) return;
    const T slope = gradient[i] / static_cast<T>(state->usual_weight);
    const auto momentum = static_cast<T>(course.momentum);
    T direction = 0;
    if (course.optimizer == Optimizer::sgd) {
      direction = first_moments[i] = flushed(momentum * first_moments[i] + slope);
    } else {
      constexpr auto decay = static_cast<T>(Course::second_decay);
      first_moments[i] = flushed(momentum * first_moments[i] + (1 - momentum) * slope);
      second_moments[i] = flushed(decay * second_moments[i] + (1 - decay) * slope * slope);
      direction = first_moments[i] * static_cast<T>(state->first_correction) /
                  (std::sqrt(second_moments[i] * static_cast<T>(state->second_correction)) + static_cast<T>(1e-8));
    }
    parameters[i] -= static_cast<T>(state->rate) * (direction + static_cast<T>(course.weight_decay) * parameters[i]);
  }

  /// An idle unit's moments would decay into subnormal numbers, on which a CPU is many times slower.
  static METAMR_INLINE T flushed(T moment) { return std::fabs(moment) < static_cast<T>(1e-30) ? 0 : moment; }
};

}  // namespace metamr::cnn
