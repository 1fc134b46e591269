#pragma once

// A benchmark source is built for the CPU by the C++ compiler, and for the GPU by nvcc with BENCH_ON_GPU.

#include <cmath>
#include <memory>
#include <string>

#include "harness.hpp"
#include "metamr/metamr.hpp"

#ifdef BENCH_ON_GPU
#include "metamr/cuda/cuda.cuh"
#endif

namespace bench {

#ifdef BENCH_ON_GPU
using Leaf = metamr::Cuda;
#else
using Leaf = metamr::Cpu;
#endif

inline const metamr::Ranks<Leaf>& cluster() {
  static const metamr::Ranks<Leaf> ranks{MPI_COMM_WORLD, Leaf{{.threads = threads()}}};
  return ranks;
}

/// Uniform, with mean 0 and variance 1.
template <class T>
struct FillRandomly {
  T* values;
  std::uint64_t seed;

  static METAMR_HD T value(std::uint64_t seed, Index i) {
    return static_cast<T>((metamr::random_uniform(seed, i) - 0.5) * 3.4641016);
  }

  METAMR_HD void operator()(Index i) const { values[i] = value(seed, i); }
};

/// y = 2 × the first feature + the last + a tenth of the noise that it holds already.
template <class T>
struct FillTargets {
  metamr::MatrixView<const T> x;
  T* y;

  METAMR_HD void operator()(Index i) const { y[i] = 2 * x[i][0] + x[i][x.columns() - 1] + y[i] / 10; }
};

/// The data last made, kept for the repetitions that follow.
inline std::shared_ptr<void>& kept_data() {
  static std::shared_ptr<void> data;
  return data;
}

/// A random regression problem, split evenly over the ranks.
template <class T>
const metamr::Dataset<T>& problem(Index rows, Index columns) {
  using namespace metamr;
  static std::weak_ptr<Dataset<T>> last;
  if (const auto data = last.lock(); data && data->rows() == rows && data->columns() == columns) return *data;
  const auto& level = cluster();
  kept_data().reset();
  const Index mine = even_share(rows, level.rank(), level.ranks()).count;
  const auto values = std::make_shared<Buffer<T>>(level, mine * (columns + 1), Allocation::uninitialised);
  const MatrixView<const T> x{values->data(), mine, columns};
  T* const y = values->data() + mine * columns;
  for_each(level, values->size(), FillRandomly<T>{values->data(), static_cast<std::uint64_t>(level.rank())});
  for_each(level, mine, FillTargets<T>{x, y});
  level.fence();  // another level's stream may read it
  const auto data = std::make_shared<Dataset<T>>(borrow<T>(level, {.x = x, .y = {y, mine, 1}}, {}, values));
  kept_data() = data;
  last = data;
  return *data;
}

template <class T>
std::string shape_name(Index rows, Index columns) {
  return (sizeof(T) == 4 ? "/f32/" : "/f64/") + std::to_string(rows) + "x" + std::to_string(columns);
}

}  // namespace bench
