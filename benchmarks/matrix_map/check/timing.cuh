#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "parts/device_array.cuh"

namespace matrix_map {

/// The median of 21 runs, queued back to back between events, after 3 to warm up.
inline double median_ms(const std::function<void()>& work) {
  constexpr int runs = 21;
  std::array<cudaEvent_t, runs + 1> events{};
  for (cudaEvent_t& event : events) check(cudaEventCreate(&event));
  work(), work();
  for (cudaEvent_t event : events) {
    work();
    check(cudaEventRecord(event));
  }
  check(cudaDeviceSynchronize());
  std::array<float, runs> times{};
  for (int run = 0; run < runs; ++run) check(cudaEventElapsedTime(&times[run], events[run], events[run + 1]));
  for (cudaEvent_t event : events) check(cudaEventDestroy(event));
  std::sort(times.begin(), times.end());
  return times[runs / 2];
}

static __global__ void read_all(const uint4* words, unsigned* sink) {
  unsigned bits = ~0U;
#pragma unroll
  for (unsigned i = 0; i < 4; ++i) {
    const uint4 word = words[(blockIdx.x * 4 + i) * blockDim.x + threadIdx.x];
    bits &= word.x & word.y & word.z & word.w;
  }
  if (bits == 0) *sink = bits;
}

/// Bytes a millisecond, of a kernel that only reads 2 GiB.
inline double read_bandwidth() {
  const DeviceArray<uint4> words(std::size_t{1} << 27U);
  const DeviceArray<unsigned> sink(1);
  const double ms = median_ms([&] { read_all<<<words.size() / 1024, 256>>>(words.data(), sink.data()); });
  return static_cast<double>(words.size() * sizeof(uint4)) / ms;
}

}  // namespace matrix_map
