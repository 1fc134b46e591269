#include "blobs.hpp"
#include "memory_used.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/nmf.hpp"

using namespace metamr;

namespace bench {
namespace {

constexpr Index rows = 1 << 20;
constexpr Index columns = 256;

/// From 0 to 1, so their mean alone leaves a relative error of 0.5.
struct FillShares {
  float* values;

  METAMR_HD void operator()(Index i) const { values[i] = static_cast<float>(random_uniform(1, i)); }
};

double beyond_data() { return mebibytes_used() - rows * columns * sizeof(float) / mebibyte; }

}  // namespace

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
  add_figure("memory/nmf", [] {
    constexpr Index k = 64;
    mebibytes_used();
    MatrixBuffer<float> x{cluster(), rows, columns, Allocation::uninitialised};
    for_each(cluster(), rows * columns, FillShares{x.storage().data()});
    const NmfFit fit = fit_nmf(cluster(), borrow<float>(cluster(), {.x = x.view()}), {.k = k, .loop = {.rounds = 4}});
    expect(fit.relative_error < 0.55, "the error");
    return beyond_data() - rows * k * sizeof(float) / mebibyte;
  });
}

}  // namespace bench
