#pragma once

#include <algorithm>
#include <cstdint>

#include "metamr/core/blocks.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/random.hpp"
#include "metamr/core/record.hpp"

namespace metamr {

struct BatchOptions {
  Index steps = 1;  ///< batches in an epoch, the same on all ranks
  std::uint64_t seed = 0;
};

/// Gives each round of `iterate` the next batch of this rank's rows. An epoch visits every row once,
/// in an order that depends on the seed, the epoch and the shard. The rows must outlive it. All calls are local.
template <class T>
class MiniBatches {
 public:
  MiniBatches(const Level& level, const Rows<T>& rows, const BatchOptions& options) : rows_(rows), options_(options) {
    if (options.steps < 1) detail::fail("an epoch needs at least one batch, not ", options.steps);
    const Index most = divide_up(rows.size(), options.steps);
    positions_ = {level, most, Allocation::scratch};
    x_ = {level, most * rows.x.columns(), Allocation::scratch};
    y_ = {level, most * rows.y.columns(), Allocation::scratch};
    weights_ = {level, rows.weights != nullptr ? most : 0, Allocation::scratch};
  }

  /// Queues gathering the batch for round `number`, from 1. It is valid until the next call.
  Rows<T> records_of_round(const Level& level, Index number) const {
    const auto epoch = static_cast<std::uint64_t>((number - 1) / options_.steps);
    const Extent batch = even_share(rows_.size(), (number - 1) % options_.steps, options_.steps);
    const std::uint64_t shard_seed = random_bits(options_.seed, static_cast<std::uint64_t>(rows_.shard_index));
    const View<Index> positions = positions_.view().slice({0, batch.count});
    detail::runtime_of(level).permute(positions, Permutation{rows_.size(), random_bits(shard_seed, epoch)},
                                      batch.first);

    const auto gather = [&](Buffer<T>& to, MatrixView<const T> from) {
      const MatrixView<T> gathered{to.data(), batch.count, from.columns()};
      if (to.size() > 0)
        detail::runtime_of(level).gather(detail::as_bytes(gathered), detail::as_bytes(from), positions);
      return gathered;
    };
    if (x_.size() > 0) gather_features(level, rows_, positions, x_.data());
    return {.x = {x_.data(), batch.count, rows_.x.columns()},
            .y = gather(y_, rows_.y),
            .weights = gather(weights_, {rows_.weights, rows_.size(), 1}).data(),
            .shard_index = rows_.shard_index,
            .first_position = rows_.first_position,
            .positions = positions.data(),
            .index_step = rows_.index_step,
            .state = rows_.state};
  }

 private:
  Rows<T> rows_;
  BatchOptions options_;
  mutable Buffer<Index> positions_;
  mutable Buffer<T> x_;
  mutable Buffer<T> y_;
  mutable Buffer<T> weights_;
};

}  // namespace metamr
