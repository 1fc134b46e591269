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

struct NumberArguments {
  View<const ColumnIndex> indices;
  LogEntry* entries;
};

__global__ void number_kernel(const NumberArguments number) {
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  if (i < number.indices.size()) number.entries[i] = log_entry(number.indices[i], i);
}

struct RowsAt {
  MatrixView<const std::byte> from;
  const Index* positions;

  __device__ const std::byte* operator[](Index i) const { return from[positions[i]].data(); }
};

template <class Addresses>
struct GatherArguments {
  MatrixView<std::byte> to;
  Addresses rows;
};

template <class Addresses>
__global__ void gather_kernel(const GatherArguments<Addresses> gather) {
  using Word = std::uint32_t;
  const Index words = gather.to.columns() / Index{sizeof(Word)};
  const Index step = Index{gridDim.x} * threads;
  for (Index i = Index{blockIdx.x} * threads + threadIdx.x; i < words * gather.to.rows(); i += step) {
    const auto* const row = reinterpret_cast<const Word*>(gather.rows[i / words]);
    if (row != nullptr) reinterpret_cast<Word*>(gather.to[i / words].data())[i % words] = row[i % words];
  }
}

template <class Addresses>
void gather(const CudaContext& cuda, MatrixView<std::byte> to, const Addresses& rows) {
  const Index blocks = std::min<Index>(divide_up(to.rows() * to.columns() / 4, threads), 64 * cuda.multiprocessors);
  if (blocks == 0) return;
  launch(cuda, gather_kernel<Addresses>, {.blocks = static_cast<int>(blocks), .threads = threads},
         GatherArguments<Addresses>{to, rows});
}

struct ScatterArguments {
  MatrixView<std::byte> to;
  MatrixView<const std::byte> from;
  const Index* positions;
};

__global__ void scatter_kernel(const ScatterArguments scatter) {
  using Word = std::uint32_t;
  const Index words = scatter.to.columns() / Index{sizeof(Word)};
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  if (i >= words * scatter.from.rows()) return;
  const Word word = reinterpret_cast<const Word*>(scatter.from[i / words].data())[i % words];
  reinterpret_cast<Word*>(scatter.to[scatter.positions[i / words]].data())[i % words] = word;
}

}  // namespace

void permute_on_device(const CudaContext& cuda, View<Index> positions, const Permutation& order, Index first) {
  if (positions.empty()) return;
  launch(cuda, permute_kernel, {.blocks = static_cast<int>(divide_up(positions.size(), threads)), .threads = threads},
         PermuteArguments{positions, order, first});
}

void gather_on_device(const CudaContext& cuda, MatrixView<std::byte> to, MatrixView<const std::byte> from,
                      View<const Index> positions) {
  gather(cuda, to.slice({0, positions.size()}), RowsAt{from, positions.data()});
}

void gather_on_device(const CudaContext& cuda, MatrixView<std::byte> to, View<const std::byte* const> rows) {
  gather(cuda, to.slice({0, rows.size()}), rows.data());
}

void scatter_on_device(const CudaContext& cuda, MatrixView<std::byte> to, MatrixView<const std::byte> from,
                       const Index* positions) {
  const auto blocks = static_cast<int>(divide_up(from.rows() * from.columns() / 4, threads));
  if (blocks > 0)
    launch(cuda, scatter_kernel, {.blocks = blocks, .threads = threads}, ScatterArguments{to, from, positions});
}

void number_entries(const CudaContext& cuda, View<const ColumnIndex> indices, LogEntry* entries) {
  launch(cuda, number_kernel, {.blocks = static_cast<int>(divide_up(indices.size(), threads)), .threads = threads},
         NumberArguments{indices, entries});
}

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

}  // namespace metamr::detail
