#include <sys/resource.h>

#include "blobs.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "metamr/jobs/linear_regression.hpp"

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

constexpr Index rows = 1 << 20;
constexpr Index columns = 256;

double beyond_data() { return mebibytes_used() - rows * columns * sizeof(float) / mebibyte; }

}  // namespace

// A peak cannot be taken back, so each figure needs a process of its own.
void add_benchmarks() {
  add_figure("memory/regression", [] {
    mebibytes_used();
    for (const LinearSolver solver : {LinearSolver::direct, LinearSolver::gd, LinearSolver::sgd}) {
      const LinearFit fit = fit_linear(cluster(), problem<float>(rows, columns),
                                       {.solver = solver, .loop = {.rounds = 4, .tolerance = 0}});
      expect(fit.r2 > 0.99, "R²");
    }
    return beyond_data() - rows * sizeof(float) / mebibyte;
  });
  add_figure("memory/kmeans", [] {
    constexpr Index k = 256;
    mebibytes_used();
    const KMeansFit fit =
        fit_kmeans(cluster(), blobs({rows, columns, k}), {.k = k, .loop = {.rounds = 4, .tolerance = 0}});
    expect(fit.inertia < 1.1 * rows * columns, "the inertia");
    return beyond_data();
  });
}

}  // namespace bench
