#pragma once

#include <algorithm>
#include <cstdint>

#include "metamr/core/random.hpp"
#include "metamr/iterate/epochs.hpp"
#include "metamr/jobs/cnn.hpp"

namespace metamr::cnn {

/// Every batch has the same shape. Rows beyond a short one's end have weight 0, and all such rows hold zeros.
template <class T>
struct Batch {
  View<Index> positions;
  T* x;
  T* y;
  T* weights;
};

/// For each row of the batch, and once at least. A rank goes through its rows for ever, in a new order in each pass.
template <class T>
struct ChooseRows {
  Rows<T> data;
  Batch<T> batch;
  Extent places;  ///< in that sequence
  T weight_factor;
  std::uint64_t order_seed;
  std::uint64_t dropout_seed;
  std::uint64_t* dropout_seed_out;

  METAMR_HD void operator()(Index i) const {
    if (i == 0) *dropout_seed_out = dropout_seed;
    if (i >= batch.positions.size()) return;
    batch.positions[i] = -1;
    batch.weights[i] = 0;
    if (i >= places.count) return;
    const Index place = places.first + i;
    batch.positions[i] = Permutation{data.size(), random_bits(order_seed, place / data.size())}[place % data.size()];
    batch.weights[i] = data[batch.positions[i]].weight * weight_factor;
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

/// A PartialSource of standardised batches, each of which takes from every rank in proportion to its rows.
/// They keep their size and address, so that their map can be replayed. The model's scaling is read at each step.
template <Space S, class T>
class Batches {
 public:
  Batches(const LevelIn<S>& level, const Dataset<T>& data, const CnnOptions& options, const CnnModel& model)
      : level_(level),
        data_(data.records(level)),
        model_(model),
        all_rows_(data.rows()),
        size_(std::min(options.batch, all_rows_)),
        seed_(options.seed),
        positions_(level, capacity()),
        x_(level, positions_.size() * data.columns()),
        y_(level, positions_.size() * data.targets()),
        weights_(level, positions_.size()),
        dropout_seed_(level, 1) {}

  Index steps() const { return divide_up(all_rows_, size_); }

  /// Of the last batch, in the level's memory.
  const std::uint64_t* dropout_seed() const { return dropout_seed_.data(); }

  Index rows_of_all_ranks(Index number) const { return std::min(all_rows_ - (number - 1) % steps() * size_, size_); }

  Index rows_of_round(Index number) const {
    return rows_before((number - 1) % steps() + 1) - rows_before((number - 1) % steps());
  }

  Rows<T> records_of_round(const Level& /*level*/, Index number, const Portion& portion = {}) const {
    const Index step = number - 1;
    const Index whole = rows_of_round(number);
    const Extent places{step / steps() * data_.size() + rows_before(step % steps()) - portion.skipped,
                        portion.of(whole)};
    const T factor = whole > 0 ? static_cast<T>(whole) / static_cast<T>(places.count) : 1;
    const Index rows = portion.of(positions_.size());
    const Batch<T> batch{{positions_.data(), rows}, x_.data(), y_.data(), weights_.data()};
    for_each(level_, std::max<Index>(rows, 1),
             ChooseRows<T>{data_, batch, places, factor, random_bits(seed_ + 2, data_.shard_index),
                           random_bits(seed_ + 1, step), dropout_seed_.data()});
    if (data_.streams()) gather_features(level_, data_, batch.positions, batch.x);
    for_each(level_, rows * (data_.x.columns() + data_.y.columns()),
             GatherBatch<T>{data_, batch, static_cast<T>(model_.shift), static_cast<T>(model_.scale)});
    return {.x = {batch.x, rows, data_.x.columns()},
            .y = {batch.y, rows, data_.y.columns()},
            .weights = batch.weights,
            .shard_index = data_.shard_index,
            .positions = positions_.data(),
            .index_step = data_.index_step};
  }

 private:
  /// This rank's rows in an epoch's first steps.
  Index rows_before(Index step) const {
    const Index all = step * size_;
    if (all >= all_rows_) return data_.size();
    if (data_.size() == all_rows_) return all;
    return static_cast<Index>(static_cast<double>(all) * static_cast<double>(data_.size()) /
                              static_cast<double>(all_rows_));
  }

  Index capacity() const {
    Index most = 0;
    for (Index number = 1; number <= steps(); ++number) most = std::max(most, rows_of_round(number));
    return most;
  }

  const LevelIn<S>& level_;
  Rows<T> data_;
  const CnnModel& model_;
  Index all_rows_;
  Index size_;  ///< over all ranks
  std::uint64_t seed_;
  mutable Buffer<Index> positions_;
  mutable Buffer<T> x_;
  mutable Buffer<T> y_;
  mutable Buffer<T> weights_;
  mutable Buffer<std::uint64_t> dropout_seed_;
};

}  // namespace metamr::cnn
