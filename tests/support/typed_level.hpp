#pragma once

// The engine's suite is compiled twice: by the C++ compiler for the CPU, and by nvcc with METAMR_TEST_ON_GPU.

#include <cstdint>
#include <vector>

#include "metamr/core/job.hpp"
#include "metamr/data/dataset.hpp"
#include "metamr/data/ranges.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"
#include "support/tables.hpp"

#ifdef METAMR_TEST_ON_GPU
#include "metamr/cuda/cuda.cuh"
#else
#include "metamr/cpu/cpu.hpp"
#endif

namespace test {

#ifdef METAMR_TEST_ON_GPU
using TypedLevel = metamr::DeviceLevel;
#else
using TypedLevel = metamr::HostLevel;
#endif

inline TypedLevel level() { return TypedLevel{cluster()}; }

/// This rank's share of values that every rank has, in the level's memory.
template <class T>
class Spread {
 public:
  explicit Spread(const std::vector<T>& all) {
    const metamr::Extent mine = uneven_share(static_cast<metamr::Index>(all.size()));
    values_ = {cluster(), std::span{all.data() + mine.first, static_cast<std::size_t>(mine.count)}};
  }

  auto records(const metamr::Level& on) const {
    return metamr::elements(on, values_.data(), values_.data() + values_.size());
  }

 private:
  metamr::Buffer<T> values_;
};

}  // namespace test
