// Seconds until a job is within 0.1% of the objective that Bsp ends with, each the median of five seeds.
// With BENCH_FILES set, the first seed's objectives go to traces.csv there.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "blobs.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/logistic_regression.hpp"

namespace bench {
namespace {

using namespace metamr;

constexpr int seeds = 5;
constexpr double goal_margin = 1e-3;
constexpr double never = 1e6;

/// Fits with a seed's data and start, and returns the exact objective of the model.
using Fit = double (*)(int seed, const LoopOptions& loop);

/// In the library's own memory, which ranks can steal from.
Dataset<float> owned_blobs(const BlobShape& shape) {
  return copy_of<float>(cluster(), {.x = blobs(shape).records(cluster()).x});
}

double kmeans(int seed, const LoopOptions& loop) {
  static const auto data = owned_blobs({Index{16384} * cluster().ranks(), 16, 512});
  return fit_kmeans(cluster(), data,
                    {.k = 128,
                     .init = KMeansInit::random,
                     .seed = static_cast<std::uint64_t>(seed),
                     .skip = false,
                     .loop = loop})
      .inertia;
}

double mixture(int seed, const LoopOptions& loop) {
  static const auto data = owned_blobs({Index{32768} * cluster().ranks(), 16, 64});
  return -fit_mixture(cluster(), data,
                      {.k = 16, .init = KMeansInit::random, .seed = static_cast<std::uint64_t>(seed), .loop = loop})
              .objective;
}

/// Ten classes whose means differ, under noise that neighbouring features share, as the pixels of images do.
Dataset<float> classes(int seed) {
  constexpr Index rows = 32768;
  constexpr Index columns = 64;
  constexpr Index count = 10;
  std::vector<float> x;
  std::vector<float> y(rows * count);
  for (Index i = 0; i < rows; ++i) {
    const Index row = cluster().rank() * rows + i;
    const auto label = static_cast<Index>(random_bits(seed, row) % count);
    y[i * count + label] = 1;
    double noise = FillRandomly<double>::value(seed + 100, row);
    for (Index c = 0; c < columns; ++c) {
      noise = 0.95 * noise + 0.31 * FillRandomly<double>::value(seed + 200, row * columns + c);
      x.push_back(static_cast<float>(noise + 0.05 * FillRandomly<double>::value(seed + 300, label * columns + c)));
    }
  }
  return copy_of<float>(cluster(), {.x = {x.data(), rows, columns}, .y = {y.data(), rows, count}});
}

double logistic(int seed, const LoopOptions& loop) {
  static std::map<int, Dataset<float>> data;
  if (!data.contains(seed)) data.emplace(seed, classes(seed));
  return fit_logistic(cluster(), data.at(seed), {.l2 = 1e-5, .loop = loop}).objective;
}

/// A mixture's loop reports the log-likelihood, which is negative here; so all three fall.
double falling(const RoundEnd& round) { return std::abs(round.objective); }

/// What Bsp does without stragglers.
struct Reference {
  double last;  ///< its objective in the end
  double goal;
  double halfway;  ///< its objective after half the rounds that it takes to the goal
  double round_seconds;
  double seconds;  ///< to the goal
};

const Reference& reference(Fit fit, int seed) {
  static std::map<std::pair<Fit, int>, Reference> known;
  if (const auto found = known.find({fit, seed}); found != known.end()) return found->second;
  std::vector<RoundEnd> rounds;
  const double last =
      fit(seed, {.rounds = 300, .tolerance = 1e-6, .on_round = [&](RoundEnd& round) { rounds.push_back(round); }});
  const double goal = (1 + goal_margin) * last;
  const auto reached = std::ranges::find_if(rounds, [&](const RoundEnd& round) { return falling(round) <= goal; });
  const auto count = std::min(reached - rounds.begin(), std::ssize(rounds) - 1);
  Reference result{last, goal, falling(rounds[count / 2]), rounds.back().seconds / static_cast<double>(rounds.size()),
                   rounds[count].seconds};
  broadcast(cluster(), result);
  return known[{fit, seed}] = result;
}

enum class Stragglers : std::uint8_t { none, fixed, changing };

struct Trial {
  std::string name;
  Fit fit;
  Stragglers stragglers;
  bool is_flexible;
  double interval = 0;  ///< in rounds of the reference
};

void write_trace(const std::string& name, const std::vector<RoundEnd>& rounds, double last) {
  const char* const folder = std::getenv("BENCH_FILES");
  if (folder == nullptr || cluster().rank() != 0) return;
  std::ofstream file{std::string{folder} + "/traces.csv", std::ios::app};
  for (const RoundEnd& round : rounds) {
    file << name << ',' << round.seconds << ',' << falling(round) / last - 1 << ',' << round.interval << ','
         << round.share << '\n';
  }
}

/// A quarter of the ranks are five times slower: the first, or from halfway on the last.
/// The loop stops once the objective that it reports is within `margin` of Bsp's last.
double time_to_goal(const Trial& trial, int seed, bool is_traced, double margin = goal_margin) {
  const Reference& bsp = reference(trial.fit, seed);
  const int slow = std::max(cluster().ranks() / 4, 1);
  std::vector<RoundEnd> rounds;
  bool has_changed = false;
  LoopOptions loop{.rounds = 100'000, .tolerance = 1e-6};
  loop.on_round = [&](RoundEnd& round) {
    round.stop = falling(round) <= (1 + margin) * bsp.last;
    rounds.push_back(round);
    has_changed = has_changed || (trial.stragglers == Stragglers::changing && falling(round) <= bsp.halfway);
  };
  if (trial.stragglers != Stragglers::none) {
    loop.slowdown = [&](int rank, Index /*round*/) {
      return (has_changed ? cluster().ranks() - 1 - rank : rank) < slow ? 5 : 1;
    };
  }
  if (trial.is_flexible) {
    loop.sync = Fsp{.interval = trial.interval * bsp.round_seconds};
    loop.migration = Migration::background;
    if (trial.interval > 0) loop.seconds = 3 * bsp.seconds;  // too slow to be the best
  }
  const double objective = trial.fit(seed, loop);
  // After part of a pass, the reported objective is an estimate. Where it flattered, a longer run counts.
  if (objective > bsp.goal && rounds.back().stop && margin > goal_margin / 8)
    return time_to_goal(trial, seed, is_traced, margin / 2);
  if (is_traced && trial.interval == 0) write_trace(trial.name, rounds, bsp.last);
  return objective <= bsp.goal ? rounds.back().seconds : never;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The trials take turns, so that a change in the machine's speed meets them all alike.
std::vector<double> time_trials(const std::vector<Trial>& trials) {
  const char* const setting = std::getenv("BENCH_REPEATS");
  const int repeats = setting != nullptr ? std::stoi(setting) : 1;
  std::vector<std::vector<double>> by_seed(trials.size());
  for (int seed = 0; seed < seeds; ++seed) {
    std::vector<std::vector<double>> runs(trials.size());
    for (int run = 0; run < repeats; ++run) {
      for (std::size_t t = 0; t < trials.size(); ++t)
        runs[t].push_back(time_to_goal(trials[t], seed, seed == 0 && run == 0));
    }
    for (std::size_t t = 0; t < trials.size(); ++t) by_seed[t].push_back(median(runs[t]));
  }
  std::vector<double> times(trials.size());
  std::ranges::transform(by_seed, times.begin(), median);
  return times;
}

void add_trials(const std::vector<Trial>& trials) {
  const auto times = std::make_shared<std::vector<double>>();
  for (std::size_t t = 0; t < trials.size(); ++t) {
    add_figure("stragglers/" + trials[t].name, [=] {
      if (times->empty()) *times = time_trials(trials);
      return (*times)[t];
    });
  }
}

/// The median of five runs' seconds for 30 rounds, after the first. `slow` ranks, others in each round, take five
/// times as long.
double steady_rounds(Fit fit, int slow, bool steals) {
  std::vector<double> times;
  for (int run = 0; run < 5; ++run) {
    std::vector<double> ends;
    fit(0, {.rounds = 31,
            .tolerance = -1,
            .on_round = [&](RoundEnd& round) { ends.push_back(round.seconds); },
            .steal = steals,
            .slowdown =
                [slow](int rank, Index round) {
                  const Index ranks = cluster().ranks();
                  return (rank + round * slow) % ranks < slow ? 5 : 1;
                }});
    times.push_back((ends.back() - ends.front()) / static_cast<double>(ends.size() - 1) * 30);
  }
  return median(times);
}

Index mixed_rows() {
  const char* const setting = std::getenv("BENCH_MIXED_ROWS");
  return setting != nullptr ? std::stoll(setting) : Index{1} << 25;
}

/// Each round's end, for a mixture with rank 0 on the GPU and any others on the CPU.
const std::vector<double>& mixed_rounds() {
  static const std::vector<double> ends = [] {
    const Ranks level{MPI_COMM_WORLD,
                      choose_leaf({.device = cluster().rank() == 0 ? Device::cuda : Device::cpu, .threads = 1})};
    const Rows<float>& rows = blobs({mixed_rows(), 32, 64}).records(cluster());
    std::vector<double> seconds{0};
    LoopOptions loop{
        .rounds = 50, .tolerance = -1, .on_round = [&](RoundEnd& round) { seconds.push_back(round.seconds); }};
    if (level.ranks() > 1) loop.migration = Migration::background;
    fit_mixture(level, copy_of<float>(level, {.x = rows.x}), {.k = 64, .init = KMeansInit::random, .loop = loop});
    return seconds;
  }();
  return ends;
}

double steady_round() {
  const std::vector<double>& ends = mixed_rounds();
  constexpr int last = 20;
  return (ends.back() - ends[ends.size() - 1 - last]) / last;
}

/// Until the first round that is within 10% of the steady ones begins.
double time_to_balance() {
  const std::vector<double>& ends = mixed_rounds();
  return *std::ranges::adjacent_find(ends,
                                     [](double start, double end) { return end - start <= 1.1 * steady_round(); });
}

}  // namespace

void add_benchmarks() {
  for (const auto& [job, fit] :
       {std::pair<std::string, Fit>{"kmeans", kmeans}, {"gmm", mixture}, {"logreg", logistic}}) {
    std::vector<Trial> trials;
    for (const auto& [setting, stragglers] :
         {std::pair{"none", Stragglers::none}, {"fixed", Stragglers::fixed}, {"changing", Stragglers::changing}}) {
      trials.push_back({detail::text(job, '/', setting, "/bsp"), fit, stragglers, false});
      trials.push_back({detail::text(job, '/', setting, "/fsp"), fit, stragglers, true});
    }
    for (const bool steals : {false, true}) {
      const std::string name = detail::text(steals ? "steal_on/" : "steal_off/", job);
      add_figure(name + "/none", [fit = fit, steals] { return steady_rounds(fit, 0, steals); });
      add_figure(name + "/slow",
                 [fit = fit, steals] { return steady_rounds(fit, std::max(cluster().ranks() / 8, 1), steals); });
    }
    for (const double interval : {0.05, 0.15, 0.4, 1.0, 2.5}) {
      trials.push_back({detail::text(job, "/sweep/", interval), fit, Stragglers::fixed, true, interval});
    }
    add_trials(trials);
  }
  add_figure("mixed_round", steady_round);
  add_figure("mixed_balance", time_to_balance);
}

}  // namespace bench
