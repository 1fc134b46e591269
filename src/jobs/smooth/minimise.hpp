#pragma once

#include <utility>
#include <vector>

#include "jobs/smooth/preconditioner.hpp"
#include "jobs/upload.hpp"
#include "metamr/iterate/lbfgs.hpp"

namespace metamr::smooth {

/// Weights that a map sees as `state_at(values)`, with whatever constants it needs beside them.
template <class T, class StateAt>
struct Weights {
  Buffer<T> values;
  StateAt state_at;

  auto view() const { return state_at(values.view()); }
  Buffer<T>& storage() { return values; }
  const Buffer<T>& storage() const { return values; }
};

struct Minimum {
  std::vector<double> point;
  Report report;
};

/// Collective. One search with weights of type T, from `start`, or from 0 if that is empty.
template <class T, Space S, class Job, class StateAt, class Objective, class Data>
Minimum minimise(const LevelIn<S>& level, const Job& job, const StateAt& state_at, const Data& data,
                 const Lbfgs<Objective, Preconditioner>& update, const std::vector<double>& start,
                 const LoopOptions& loop, Checkpoint& checkpoint) {
  const Index size = update.preconditioner.diagonal.size();
  LbfgsState state{level, Weights<T, StateAt>{upload(level, std::vector<T>(size)), state_at}};
  if (!start.empty()) state.try_next({start.data(), static_cast<std::size_t>(state.size())});
  Report report = iterate(level, job, data, state, update, loop, checkpoint);
  return {state.best(), std::move(report)};
}

}  // namespace metamr::smooth
