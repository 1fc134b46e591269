// A round of each job of the algorithm library, on the device that BENCH_DEVICE names: cuda, or else the CPU.

#include <vector>

#include "blobs.hpp"
#include "chosen_leaf.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/logistic_regression.hpp"

namespace bench {
namespace {

using namespace metamr;

constexpr Index rows = Index{1} << 20;
constexpr Index columns = 32;
constexpr Index k = 16;

/// A row's class is the place of the largest of its first features.
Dataset<float> labelled(Index classes) {
  const MatrixView<const float> x = blobs({rows, columns, 64}).records(cluster()).x;
  std::vector<float> y(rows * classes);
  for (Index i = 0; i < rows; ++i)
    y[i * classes + (std::max_element(x[i].begin(), x[i].begin() + classes) - x[i].begin())] = 1;
  return copy_of<float>(chosen_leaf(), {.x = x, .y = {y.data(), rows, classes}});
}

/// The mean of rounds 3 to 10.
void add_job(const std::string& name, Index classes,
             const std::function<void(const Dataset<float>&, const LoopOptions&)>& fit) {
  add_figure("library_round/" + name, [=] {
    std::vector<double> ends;
    fit(labelled(classes),
        {.rounds = 10, .tolerance = -1, .on_round = [&](RoundEnd& end) { ends.push_back(end.seconds); }});
    return (ends.at(9) - ends[1]) / 8;
  });
}

}  // namespace

void add_benchmarks() {
  for (const auto& [name, covariance] : {std::pair{"gmm", Covariance::diagonal}, {"full_gmm", Covariance::full}}) {
    add_job(name, 2, [kind = covariance](const auto& data, const LoopOptions& loop) {
      fit_mixture(chosen_leaf(), data, {.k = k, .covariance = kind, .init = KMeansInit::random, .loop = loop});
    });
  }
  add_job("fcm", 2, [](const auto& data, const LoopOptions& loop) {
    fit_fuzzy(chosen_leaf(), data, {.k = k, .init = KMeansInit::random, .loop = loop});
  });
  for (const Index classes : {Index{2}, k}) {
    add_job(detail::text("logreg/", classes), classes, [](const auto& data, const LoopOptions& loop) {
      fit_logistic(chosen_leaf(), data, {.l2 = 1e-4, .loop = loop});
    });
  }
  add_job("admm", 2, [](const auto& data, const LoopOptions& loop) {
    fit_admm(chosen_leaf(), data, {.loss = AdmmLoss::logistic, .l1 = 1e-3, .loop = loop});
  });
}

}  // namespace bench
