#pragma once

#include <utility>

#include "metamr/iterate/iterate.hpp"

namespace metamr {
namespace detail {

template <class Job, class Update>
struct IterateOnTile {
  Job job;
  Update update;
  LoopOptions options;

  template <class AnyTile, class T>
  void operator()(const AnyTile& tile, View<const T> start) const {
    Buffer<T> own{tile.level(), start.size(), Allocation::scratch};
    tile.level().backend().copy(own.data(), start.data(), own.bytes());
    iterate(tile.level(), job, tile.records(), own, update, options);
    tile.emit(std::as_const(own).view());
  }
};

}  // namespace detail

/// A whole loop as the map of another job. On each shard that has records, it starts from a copy of the outer state,
/// which is a Buffer, iterates there alone, and emits the state that it ends with.
/// For any other start or emit, call `iterate` from a Tiled map with the option `runs_jobs`.
template <class Map, class Reduce, class Update>
auto iterated(MapReduceJob<Map, Reduce> job, Update update, LoopOptions options = {}) {
  return Tiled{
      detail::IterateOnTile<MapReduceJob<Map, Reduce>, Update>{std::move(job), std::move(update), std::move(options)},
      {.runs_jobs = true}};
}

}  // namespace metamr
