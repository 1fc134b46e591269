#include <algorithm>
#include <cstdint>

#include "cuda/kernels.hpp"
#include "metamr/cuda/launch.hpp"

namespace metamr::detail {
namespace {

constexpr int threads = 256;

struct PermuteArguments {
  View<Index> positions;
  Permutation order;
  Index first;
};

__global__ void permute_kernel(const PermuteArguments permute) {
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  if (i < permute.positions.size()) permute.positions[i] = permute.order[permute.first + i];
}

struct GatherArguments {
  MatrixView<std::byte> to;
  MatrixView<const std::byte> from;
  View<const Index> positions;
};

__global__ void gather_kernel(const GatherArguments gather) {
  using Word = std::uint32_t;
  const Index words = gather.to.columns() / Index{sizeof(Word)};
  const Index step = Index{gridDim.x} * threads;
  for (Index i = Index{blockIdx.x} * threads + threadIdx.x; i < words * gather.positions.size(); i += step) {
    const auto* const row = reinterpret_cast<const Word*>(gather.from[gather.positions[i / words]].data());
    reinterpret_cast<Word*>(gather.to[i / words].data())[i % words] = row[i % words];
  }
}

}  // namespace

void permute_on_device(const CudaContext& cuda, View<Index> positions, const Permutation& order, Index first) {
  if (positions.empty()) return;
  launch(cuda, permute_kernel, {.blocks = static_cast<int>(divide_up(positions.size(), threads)), .threads = threads},
         PermuteArguments{positions, order, first});
}

void gather_on_device(const CudaContext& cuda, MatrixView<std::byte> to, MatrixView<const std::byte> from,
                      View<const Index> positions) {
  const Index blocks =
      std::min<Index>(divide_up(positions.size() * to.columns() / 4, threads), 64 * cuda.multiprocessors);
  if (blocks == 0) return;
  launch(cuda, gather_kernel, {.blocks = static_cast<int>(blocks), .threads = threads},
         GatherArguments{to, from, positions});
}

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

}  // namespace metamr::detail
