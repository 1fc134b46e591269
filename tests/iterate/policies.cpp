// The interval tuner, the balancer and the grace of Async, on simulated time.

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "exchange/grace.hpp"
#include "iterate/balance/balancer.hpp"
#include "iterate/sync/interval_tuner.hpp"
#include "metamr/core/random.hpp"
#include "support/catch.hpp"

using namespace metamr;
using namespace metamr::detail;
using test::WithinRel;

namespace {

/// A loop whose pass takes a second, and whose gain per second is (1 - fall × T), dwindling as it goes.
struct Simulation {
  double barrier;
  double fall;
  double noise = 0;
  double direction = -1;
  IntervalTuner tuner = IntervalTuner{};
  double now = 0;
  double objective = 100;

  double run(double seconds) {
    if (now == 0) tuner.observe({1, 0, 1, objective});
    for (const double end = now + seconds; now < end;) {
      const double interval = std::min(tuner.interval(), 1.0);
      now += interval;
      const double luck = 1 + noise * (2 * random_uniform(1, static_cast<std::uint64_t>(now)) - 1);
      objective += direction * interval * (1 - fall * interval) * std::exp(-now / 30) * luck;
      tuner.observe({interval, barrier, 1, objective});
    }
    return tuner.best_interval();
  }

  /// By trying them all.
  double best() const {
    const auto worth = [&](double t) { return (1 - fall * t) * t / (t + barrier); };
    double found = 1e-3;
    for (int i = 1; i <= 1000; ++i) found = worth(i * 1e-3) > worth(found) ? i * 1e-3 : found;
    return found;
  }
};

TEST_CASE("the tuner finds the best interval, and follows it as the loop changes") {
  for (const double direction : {-1, 1}) {
    Simulation loop{.barrier = 0.02, .fall = 4, .direction = direction};
    CHECK_THAT(loop.run(60), WithinRel(loop.best(), 0.1));
    loop.fall = 0.1;
    CHECK_THAT(loop.run(90), WithinRel(loop.best(), 0.1));
    loop.barrier = 0.002;
    CHECK_THAT(loop.run(60), WithinRel(loop.best(), 0.1));
  }
}

TEST_CASE("the tuner stays within bounds on noisy, wrong-signed and missing objectives") {
  for (const double noise : {0.5, 3.0, 100.0}) {
    Simulation loop{.barrier = 0.02, .fall = 0.5, .noise = noise};
    for (int look = 0; look < 40; ++look) {
      const double interval = loop.run(5);
      CHECK((interval >= 1.0 / 32 && interval <= 1.32));
    }
  }
  Simulation better_when_longer{.barrier = 0.02, .fall = -3};
  CHECK(better_when_longer.run(30) > 0.5);
  Simulation blind{.barrier = 0.02, .fall = 0.5, .objective = NAN};
  CHECK_THAT(blind.run(30), WithinRel(blind.best(), 0.01));
  Simulation forewarned{.barrier = 0.02, .fall = 4, .tuner = IntervalTuner{4}, .objective = NAN};
  CHECK_THAT(forewarned.run(30), WithinRel(forewarned.best(), 0.01));
}

struct Cluster {
  std::vector<Index> held;
  std::vector<Index> room = std::vector<Index>(held.size(), 1'000'000);
  Balancer balancer{static_cast<int>(held.size()), 100};

  /// Returns how many times records moved.
  int run(int rounds, const std::function<double(int, int)>& seconds_per_record) {
    int moves = 0;
    for (int round = 0; round < rounds; ++round) {
      std::vector<Load> loads;
      loads.reserve(held.size());
      for (int rank = 0; rank < std::ssize(held); ++rank) {
        loads.push_back({held[rank], held[rank], static_cast<double>(held[rank]) * seconds_per_record(rank, round)});
      }
      if (!balancer.observe(loads)) continue;
      const std::vector<Move> plan = balancer.plan(room);
      moves += plan.empty() ? 0 : 1;
      for (const Move& move : plan) {
        held[move.from] -= move.records;
        held[move.to] += move.records;
        room[move.to] -= move.records;
      }
    }
    return moves;
  }

  void check_holds(const std::vector<Index>& expected) const {
    CHECK(std::reduce(held.begin(), held.end()) == std::reduce(expected.begin(), expected.end()));
    for (std::size_t rank = 0; rank < held.size(); ++rank) CHECK(std::abs(held[rank] - expected[rank]) <= 3);
  }
};

TEST_CASE("the balancer shares records by speed, and again when the speeds change") {
  Cluster cluster{{4000, 4000, 4000, 4000}};
  CHECK(cluster.run(30, [](int rank, int) { return rank == 1 ? 5e-5 : 1e-5; }) == 1);
  cluster.check_holds({5000, 1000, 5000, 5000});
  CHECK(cluster.run(30, [](int rank, int) { return rank == 3 ? 5e-5 : 1e-5; }) == 1);
  cluster.check_holds({5000, 5000, 5000, 1000});
}

TEST_CASE("over a slow link, the balancer moves records only once the imbalance has cost as much") {
  // A round loses 6.7 ms, and the 3,333 records take 333 ms to move.
  Cluster cluster{.held = {10'000, 10'000}, .balancer = {2, 100, [] { return 1e6; }}};
  const auto first_is_slow = [](int rank, int /*round*/) { return rank == 0 ? 2e-6 : 1e-6; };
  CHECK(cluster.run(48, first_is_slow) == 0);
  CHECK(cluster.run(4, first_is_slow) == 1);
  cluster.check_holds({6667, 13'333});
}

TEST_CASE("a round with enough ranks waits for one exchange, and an eighth of its maps") {
  Grace grace{3};
  CHECK_FALSE(grace.is_over(16));
  CHECK_FALSE(grace.is_over(20.9));
  CHECK(grace.is_over(21));
}

TEST_CASE("the balancer leaves slack to ranks that add little, and then rests") {
  Cluster cluster{{34'000, 34'000, 33'400}};
  CHECK(cluster.run(60, [](int rank, int round) { return rank == 0 ? 1e-6 : round < 30 ? 1e-4 : 1.4e-4; }) == 1);
  cluster.check_holds({100'000, 700, 700});

  Cluster many{std::vector<Index>(21, 4000)};
  CHECK(many.run(30, [](int rank, int) { return rank == 0 ? 1e-6 : 2e-5; }) == 1);
  CHECK(std::abs(many.held.back() - 2100) <= 3);
}

TEST_CASE("the balancer gives work to an empty rank, and none beyond a rank's room") {
  Cluster cluster{{0, 0, 9000}, {1000, 1'000'000, 0}};
  CHECK(cluster.run(50, [](int, int) { return 1e-5; }) == 1);
  cluster.check_holds({1000, 4000, 4000});
}

TEST_CASE("the balancer answers a gross change at once, however patient jitter has made it") {
  Cluster cluster{{4000, 4000, 4000, 4000}};
  CHECK(cluster.run(100, [](int rank, int round) { return rank == round / 4 % 2 ? 1.4e-5 : 1e-5; }) > 1);
  CHECK(cluster.run(4, [](int rank, int) { return rank == 3 ? 5e-5 : 1e-5; }) == 1);
  CHECK(cluster.run(200, [](int rank, int) { return rank == 3 ? 5e-5 : 1e-5; }) == 0);
  cluster.check_holds({5000, 5000, 5000, 1000});
}

TEST_CASE("the balancer does not chase jitter, a hiccup, or slowness that wanders") {
  const auto moves = [](const std::function<double(int, int)>& seconds) {
    return Cluster{std::vector<Index>(8, 4000)}.run(500, seconds);
  };
  CHECK(moves([](int rank, int round) { return 1e-5 * (1 + 0.1 * random_uniform(rank, round)); }) == 0);
  CHECK(moves([](int rank, int round) { return rank == 2 && round % 10 == 5 ? 1e-3 : 1e-5; }) == 0);
  CHECK(moves([](int rank, int round) { return random_uniform(rank, round) < 0.25 ? 5e-5 : 1e-5; }) <= 12);
  CHECK(moves([](int rank, int round) { return rank == round / 3 % 2 ? 5e-5 : 1e-5; }) <= 12);
}

}  // namespace
