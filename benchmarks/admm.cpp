// The cost of exchanging a model of 4 million doubles: alone, and in ADMM's L1 logistic regression on a million rows.
// And a linear SVM on a tall table.
// With BENCH_FILES set, each rank leaves its rows there for the peer. BENCH_SHRINK divides both sizes.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <vector>

#include "metamr/jobs/admm.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using namespace metamr;

Index shrunk(Index size) {
  const char* const setting = std::getenv("BENCH_SHRINK");
  return size / (setting != nullptr ? std::stoll(setting) : 1);
}

const Index columns = shrunk(4'000'000);
const Index rows = shrunk(1'000'000);
const double l1 = 10.0 / static_cast<double>(rows);

double value_at(int rank, Index i, double density) {
  return random_uniform(rank, i) < density ? FillRandomly<double>::value(rank + 1000, i) : 0;
}

const std::vector<double>& own_array(double density) {
  static std::vector<double> values;
  static double made_for = -1;
  values.resize(columns);
  for (Index i = 0; i < columns && made_for != density; ++i) values[i] = value_at(cluster().rank(), i, density);
  made_for = density;
  return values;
}

void check_sum(Index i, double sum, double density) {
  for (int rank = 0; rank < cluster().ranks(); ++rank) sum -= value_at(rank, i, density);
  expect(std::abs(sum) < 1e-12, "the sums");
}

Allreduce<double>& sparse_allreduce() {
  static Allreduce<double> allreduce{cluster(), columns};
  return allreduce;
}

double time_array(double density, const std::function<void(View<double>)>& sum) {
  static Buffer<double> values{cluster(), columns};
  values.assign(own_array(density));
  const double seconds = time_calls(cluster(), 1, [&] { sum(values.view()); });
  for (Index i = 0; i < columns; i += 997) check_sum(i, values.data()[i], density);
  return seconds;
}

double time_pairs(double density) {
  std::vector<Index> indices;
  std::vector<double> values;
  const std::vector<double>& array = own_array(density);
  for (Index i = 0; i < columns; ++i) {
    if (array[i] == 0) continue;
    indices.push_back(i);
    values.push_back(array[i]);
  }
  IndexedValues<double> sums;
  const IndexedValues<double> own{{indices.data(), std::ssize(indices)}, {values.data(), std::ssize(values)}};
  const double seconds = time_calls(cluster(), 5, [&] { sums = sparse_allreduce().sum(own); });
  expect(sums.indices.size() >= std::ssize(indices), "the count of sums");
  for (Index k = 0; k < sums.indices.size(); k += 7) check_sum(sums.indices[k], sums.values[k], density);
  return seconds;
}

template <class T>
void leave_for_peer(const std::string& name, const std::vector<T>& values) {
  const char* const folder = std::getenv("BENCH_FILES");
  if (folder == nullptr) return;
  std::ofstream{detail::text(folder, "/admm_", name, '_', cluster().rank(), ".bin"), std::ios::binary}.write(
      reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(T)));
}

/// A row has up to 20 ones. The column of rank j among them is drawn in proportion to 1/j, and lies anywhere.
/// One in five columns has a part in the odds of the label.
const SparseDataset<double>& documents() {
  static const SparseDataset<double> data = [] {
    constexpr Index draws = 20;
    const Extent own = even_share(rows, cluster().rank(), cluster().ranks());
    const Permutation places{columns, 1};
    std::vector<Index> offsets{0};
    std::vector<ColumnIndex> indices;
    std::vector<double> labels;
    for (Index row = own.first; row < own.end(); ++row) {
      std::set<Index> words;
      for (Index k = 0; k < draws; ++k)
        words.insert(places[static_cast<Index>(std::pow(columns + 1, random_uniform(2, row * draws + k))) - 1]);
      double odds = 0;
      for (const Index word : words) odds += random_uniform(3, word) < 0.2 ? FillRandomly<double>::value(4, word) : 0;
      labels.push_back(random_uniform(5, row) * (1 + std::exp(-odds)) < 1 ? 1 : -1);
      indices.insert(indices.end(), words.begin(), words.end());
      offsets.push_back(std::ssize(indices));
    }
    leave_for_peer("offsets", offsets);
    leave_for_peer("indices", indices);
    leave_for_peer("labels", labels);
    const std::vector<double> ones(indices.size(), 1);
    return copy_of_sparse<double>(cluster(), {{{offsets.data(), indices.data(), ones.data()}, own.count, columns},
                                              {labels.data(), own.count, 1}});
  }();
  return data;
}

/// LIBLINEAR would penalise an intercept, so there is none.
AdmmFit fit(const LoopOptions& loop) {
  return fit_admm(cluster(), documents(), {.loss = AdmmLoss::logistic, .l1 = l1, .intercept = false, .loop = loop});
}

/// The best objective, and the residual at which a round first came within a relative 1e-6 of it.
struct Goal {
  double best;
  double residual;

  double objective() const { return (1 + 1e-6) * best; }
};

const Goal& goal() {
  static const Goal found = [] {
    std::vector<RoundEnd> rounds;
    const double best = fit({.tolerance = 1e-4, .on_round = [&](RoundEnd& end) { rounds.push_back(end); }}).objective;
    const auto is_near = [&](const RoundEnd& end) { return end.objective <= Goal{best, 0}.objective(); };
    expect(is_near(rounds.back()), "the last round's objective");
    leave_for_peer("goal", std::vector{Goal{best, 0}.objective()});
    return Goal{best, std::ranges::find_if(rounds, is_near)->change};
  }();
  return found;
}

/// Under Async a round's objective mixes models. That run goes by the residual, and again by a smaller one if it
/// falls short.
Report fit_to_goal(LoopOptions loop) {
  const bool is_async = std::holds_alternative<Async>(loop.sync);
  double residual = goal().residual;
  loop.on_round = [&](RoundEnd& end) {
    end.stop = is_async ? end.change <= residual : end.objective <= goal().objective();
  };
  for (;; residual /= 2) {
    const AdmmFit result = fit(loop);
    if (result.objective <= goal().objective()) return result.report;
    expect(is_async && result.report.reason == StopReason::callback, "the objective");
  }
}

double two_slow_ranks(int rank, Index round) {
  const Permutation order{cluster().ranks(), static_cast<std::uint64_t>(round)};
  return order[rank] < std::min(2, cluster().ranks() - 1) ? 5 : 1;
}

void add_run(const std::string& name, const std::function<Report()>& run) {
  static std::map<std::string, Report> reports;
  const auto add = [&](const char* figure, const std::function<double(const Report&)>& of) {
    add_figure(detail::text("admm/", name, '/', figure),
               [=] { return of(reports.contains(name) ? reports[name] : reports[name] = run()); });
  };
  add("seconds", [](const Report& report) { return report.seconds; });
  add("rounds", [](const Report& report) { return static_cast<double>(report.rounds); });
  add("bytes", [](const Report& report) { return static_cast<double>(report.bytes_sent()); });
  add("busiest_bytes", [](const Report& report) {
    return static_cast<double>(std::ranges::max(report.ranks, {}, &RankReport::bytes_sent).bytes_sent);
  });
  add("exchange_seconds", [](const Report& report) {
    return std::ranges::max(report.ranks, {}, &RankReport::exchange_seconds).exchange_seconds;
  });
}

/// Until the objective is within a relative 1e-4 of the least. The labels are the signs of a score plus as much noise.
double time_svm(Index count, Index width) {
  const Extent own = even_share(count, cluster().rank(), cluster().ranks());
  std::vector<double> x;
  std::vector<double> labels;
  for (Index row = own.first; row < own.end(); ++row) {
    double score = 0.2;
    for (Index j = 0; j < width; ++j) {
      x.push_back(FillRandomly<double>::value(6, row * width + j));
      score += (x.back() * FillRandomly<double>::value(7, j) + FillRandomly<double>::value(8, row * width + j)) /
               std::sqrt(width);
    }
    labels.push_back(score > 0 ? 1 : -1);
  }
  const auto data = copy_of<double>(cluster(), {{x.data(), own.count, width}, {labels.data(), own.count, 1}});
  const auto fit_to = [&](double tolerance) {
    return fit_admm(cluster(), data, {.loss = AdmmLoss::hinge, .l2 = 1e-4, .loop = {.tolerance = tolerance}});
  };
  const double objective = (1 + 1e-4) * fit_to(1e-9).objective;
  leave_for_peer("svm_x", x);
  leave_for_peer("svm_labels", labels);
  leave_for_peer("svm_goal", std::vector{objective});
  AdmmFit svm;
  const double seconds = time_calls(cluster(), 1, [&] { svm = fit_to(1e-4); });
  expect(svm.report.converged() && svm.objective <= objective, "the SVM's objective");
  return seconds;
}

}  // namespace

void add_benchmarks() {
  const auto bytes = static_cast<double>(8 * columns);
  add(
      "sum/pairs/0.001", bytes, [] { return time_pairs(0.001); }, 5);
  for (const double density : {0.001, 0.01, 0.05, 0.2, 0.5, 0.75, 1.0}) {
    add(
        detail::text("sum/array/", density), bytes,
        [=] { return time_array(density, [](View<double> values) { sparse_allreduce().sum(values); }); }, 5);
    add(
        detail::text("sum/mpi/", density), bytes,
        [=] {
          return time_array(density, [](View<double> values) {
            MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(columns), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
          });
        },
        5);
  }
  add(
      "svm/40000x8", 40000 * 8 * 8, [] { return time_svm(40000, 8); }, 5);
  const ExchangeOptions thrifty{.wire = Wire::f32, .filter = 0.01, .increments = true};
  add_run("dense", [] { return fit_to_goal({}); });
  add_run("master", [] { return fit_to_goal({.exchange = {.route = Route::master}}); });
  add_run("thrifty", [=] { return fit_to_goal({.exchange = thrifty}); });
  add_run("slow_bsp", [=] { return fit_to_goal({.exchange = thrifty, .slowdown = two_slow_ranks}); });
  add_run("slow_async",
          [=] { return fit_to_goal({.sync = Async{}, .exchange = thrifty, .slowdown = two_slow_ranks}); });
}

}  // namespace bench
