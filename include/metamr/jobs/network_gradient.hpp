#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "metamr/jobs/network.hpp"

namespace metamr {

/// Weighted sums over the rows.
struct NetworkLoss {
  double loss = 0;
  double correct = 0;  ///< of the target that the highest score points to
  double weight = 0;

  friend METAMR_INLINE NetworkLoss operator+(const NetworkLoss& a, const NetworkLoss& b) {
    return {a.loss + b.loss, a.correct + b.correct, a.weight + b.weight};
  }
};

/// Both pointers are to the level's memory, so a recorded pass follows their values.
template <class T>
struct NetworkState {
  View<const T> parameters;
  const std::uint64_t* dropout_seed = nullptr;  ///< with a row's index, picks what is dropped; null drops nothing
  T shift = 0;                                  ///< the network sees (x - shift) × scale
  T scale = 1;
  /// Whether a target that numbers no class is an Error. That check waits for the level, so a pass that is recorded
  /// as a graph must turn it off, after one that has checked the same rows.
  bool checks_class_numbers = true;
};

/// What a pass writes, in the level's memory. It leaves out what is null.
template <class T>
struct NetworkOutputs {
  NetworkLoss* loss = nullptr;  ///< is added to
  View<T> gradient{};           ///< is added to
  View<T> probabilities{};      ///< rows × classes
  /// Gets the number of each of NetworkGradient's `early_runs`, once all work on it is queued.
  std::function<void(Index)> on_early_run{};
  View<std::int32_t> labels{};  ///< each row's likeliest class
};

/// A tile map on rows whose features are an image, and whose targets are each class's share, usually one-hot, or in
/// one column the class's number. It adds their weighted loss and its gradient. Copies share their working memory. It
/// grows with the tiles, and then a pass that was recorded before must not be replayed.
template <class T>
class NetworkGradient {
 public:
  explicit NetworkGradient(const Network& network, Precision precision = Precision::full);

  const Network& network() const;

  /// The parameters whose gradients the backward pass finishes first.
  std::vector<Extent> early_runs() const;

  /// Local. Queues a pass over rows in the leaf's memory. They need no targets if no loss is wanted.
  void pass(const Level& leaf, const Rows<T>& rows, const NetworkState<T>& state, const NetworkOutputs<T>& to) const;

  template <class AnyTile>
  void operator()(const AnyTile& tile, const NetworkState<T>& state) const {
    pass(tile.level(), tile.records(), state,
         {.loss = tile.totals().matrix(Part<0>{}).data(),
          .gradient = tile.totals().matrix(Part<1>{})[0],
          .on_early_run = [&](Index run) { tile.finish(run); }});
  }

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

/// Gives the NetworkLoss as `part<0>`, and the sum of the weighted gradients as `part<1>`. Its state is a NetworkState.
template <class T>
auto network_gradient_job(const Network& network, Precision precision = Precision::full) {
  const NetworkGradient<T> map{network, precision};
  return MapReduceJob{Tiled{map, {.per_thread = true, .early_runs = map.early_runs()}},
                      Several{Sum<NetworkLoss>{}, VectorSum<T>{network.parameters()}}};
}

}  // namespace metamr
