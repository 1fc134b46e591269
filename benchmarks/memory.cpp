#include <sys/resource.h>

#include "metamr/jobs/linear_regression.hpp"
#include "workload.hpp"

using namespace metamr;

namespace bench {
namespace {

constexpr double mebibyte = 1 << 20;

/// On the CPU, the process's peak. On a GPU, what is in use beyond the bare context: scratch is kept, so it shows.
double mebibytes_used() {
#ifdef BENCH_ON_GPU
  const CudaScope cuda{cluster()};
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "reading the free memory");
  static const std::size_t free_at_first = free;
  return static_cast<double>(free_at_first - free) / mebibyte;
#else
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
#endif
}

}  // namespace

void add_benchmarks() {
  benchmark::RegisterBenchmark("mebibytes_beyond_data", [](benchmark::State& state) {
    constexpr Index rows = 1 << 20;
    constexpr Index columns = 256;
    for ([[maybe_unused]] auto iteration : state) {
      mebibytes_used();
      for (const LinearSolver solver : {LinearSolver::direct, LinearSolver::gd, LinearSolver::sgd}) {
        const LinearFit fit =
            fit_linear(cluster(), problem<float>(rows, columns), {.solver = solver, .loop = {.rounds = 4}});
        expect(fit.r2 > 0.99, "R²");
      }
      state.counters["MiB"] = mebibytes_used() - rows * (columns + 1) * sizeof(float) / mebibyte;
    }
  })->Iterations(1);
}

}  // namespace bench
