#include <cub/device/device_reduce.cuh>

#include "workload.hpp"

using namespace metamr;

namespace bench {

void add_benchmarks() {
  constexpr Index count = Index{1} << 30;
  constexpr double bytes = count * sizeof(float);
  constexpr int calls = 10;
  const Cuda& gpu = cluster().inner();
  const auto values = std::make_shared<Buffer<float>>(gpu, count, Allocation::uninitialised);
  for_each(gpu, count, FillRandomly<float>{values->data(), 1});
  const auto records = elements(gpu, values->data(), values->data() + count);
  const double exact = MapReduceJob{Identity{}, Sum<double>{}}.run(gpu, records).value();

  // Both sides leave each sum on the device, and wait once at the end.
  add("cub_sum", bytes, [=] {
    const CudaScope cuda{gpu};
    Buffer<float> sum{gpu, 1};
    std::size_t scratch_bytes = 0;
    cub::DeviceReduce::Sum(nullptr, scratch_bytes, values->data(), sum.data(), count);
    Buffer<std::byte> scratch{gpu, static_cast<Index>(scratch_bytes)};
    const double seconds = time_calls(gpu, calls, [&] {
      check_cuda(cub::DeviceReduce::Sum(scratch.data(), scratch_bytes, values->data(), sum.data(), count, cuda.stream),
                 "summing");
    });
    expect(std::abs(sum.to_vector().front() - exact) < 1, "CUB's sum");
    return seconds;
  });

  add("value_sum", bytes, [=] {
    const MapReduceJob job{Identity{}, Sum<float>{}};
    expect(std::abs(job.run(gpu, records).value() - exact) < 1, "the sum");
    return time_calls(gpu, calls, [&] { job.accumulate(gpu, records); });
  });
}

}  // namespace bench
