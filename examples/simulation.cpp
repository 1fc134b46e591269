// One-pass statistics inside a program that owns MPI, its communicator, its arrays and, on a GPU, its stream.
// The job queues behind the program's own kernel, and copies nothing but its result.

#include <iostream>
#include <vector>

#include "leaf.hpp"

constexpr int cells = 100'000;

METAMR_HD double temperature_at(int rank, int cell) { return 1e9 + rank * cells + cell; }

#ifdef __CUDACC__
__global__ void simulate(double* field, int rank) {
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) field[cell] = temperature_at(rank, cell);
}
#endif

// Squares are about the mean, so that a large mean costs no digits.
struct Spread {
  double count = 0;
  double mean = 0;
  double squares = 0;
};

struct Pool {
  using value_type = Spread;
  static constexpr metamr::Traits traits{.commutes = true};

  METAMR_HD Spread identity() const { return {}; }

  METAMR_HD Spread operator()(const Spread& a, const Spread& b) const {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const double count = a.count + b.count;
    const double gap = b.mean - a.mean;
    return {count, (a.count * a.mean + b.count * b.mean) / count,
            a.squares + b.squares + gap * gap * (a.count * b.count / count)};
  }
};

struct Observe {
  METAMR_HD auto operator()(double value) const { return metamr::Tuple{Spread{1, value, 0}, value}; }
};

void report(MPI_Comm communicator, const Leaf& leaf, const double* field) {
  const metamr::Ranks cluster{communicator, leaf};
  const metamr::MapReduceJob job{Observe{}, metamr::Several{Pool{}, metamr::Max<double>{}}};
  const auto result = job.run(cluster, metamr::elements(cluster, field, field + cells));
  const Spread spread = result[metamr::part<0>];
  if (cluster.rank() > 0) return;
  std::cout << "deviation " << std::sqrt(spread.squares / spread.count) << ", highest "
            << result[metamr::part<1>] - spread.mean << " over the mean\n";
}

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm solvers = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &solvers);
#ifdef __CUDACC__
  cudaStream_t stream = nullptr;
  double* field = nullptr;
  const int gpus = metamr::Cuda::device_count();
  if (gpus == 0 || cudaSetDevice(rank % gpus) != cudaSuccess || cudaStreamCreate(&stream) != cudaSuccess ||
      cudaMalloc(&field, cells * sizeof(double)) != cudaSuccess) {
    throw metamr::Error{"cannot run on a GPU"};
  }
  simulate<<<1, 256, 0, stream>>>(field, rank);
  report(solvers, Leaf{{.stream = stream}}, field);
  cudaFree(field);
  cudaStreamDestroy(stream);
#else
  std::vector<double> field(cells);
  for (int cell = 0; cell < cells; ++cell) field[cell] = temperature_at(rank, cell);
  report(solvers, Leaf{}, field.data());
#endif
  MPI_Comm_free(&solvers);
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
