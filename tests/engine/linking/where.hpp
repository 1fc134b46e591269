#pragma once

#include "metamr/core/job.hpp"
#include "metamr/data/ranges.hpp"

// One job type, used from a C++ file, a CUDA file and two shared objects.

struct CountOnGpu {
  METAMR_HD void operator()(auto& team, metamr::Index /*record*/) const {
#ifdef __CUDA_ARCH__
    team.emit(1001);
#else
    team.emit(1);
#endif
  }
};

inline constexpr int ran_on_cpu = 10;
inline constexpr int ran_on_gpu = 10010;

template <class AnyLevel>
int run_on(const AnyLevel& level) {
  return metamr::MapReduceJob{CountOnGpu{}, metamr::Sum<int>{}}.run(level, indices(level, 10)).value();
}

int cxx_file_on_cpu();
int cuda_file_on_cpu();
int cuda_file_on_gpu();
int cxx_object_on_cpu();
int cuda_object_on_cpu();
int cuda_object_on_gpu();
