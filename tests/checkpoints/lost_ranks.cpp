// Ranks kill themselves at set points of the scenario that the argument names. Each survivor says whether it has
// found what it should.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "metamr/core/collectives.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/mpi/environment.hpp"
#include "metamr/mpi/ranks.hpp"
#include "metamr/mpi/survivors.hpp"

using namespace metamr;

namespace {

using Lost = std::vector<int>;

const std::string fixtures = METAMR_SOURCE_DIR "/tests/data/fixtures/";

/// Not an exception, as those of a call that loses a rank are dropped.
bool all_is_well = true;

void expect(bool holds, const std::string& what) {
  if (!holds) std::cout << "FAILED: " << what << std::endl;  // NOLINT(performance-avoid-endl): the rank may die next
  all_is_well = all_is_well && holds;
}

void expect_near(double value, double expected, double tolerance, const std::string& what) {
  expect(std::abs(value - expected) <= tolerance * std::abs(expected),
         detail::text(what, ": ", value, ", not ", expected));
}

int first_number() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void kill_rank(int rank) {
  if (first_number() == rank) std::raise(SIGKILL);
}

LoopOptions killing(int rank, Index round, LoopOptions loop = {}) {
  loop.on_round = [=](const RoundEnd& end) {
    if (end.number == round) kill_rank(rank);
  };
  return loop;
}

/// Calls `work(cluster, survivors)`, and expects so many calls.
template <class Work>
void on_survivors(int expected_calls, const Work& work) {
  int calls = 0;
  outlive_lost_ranks(MPI_COMM_WORLD, [&](const Survivors& survivors) {
    ++calls;
    work(Ranks{survivors.communicator, Cpu{{.threads = 1}}}, survivors);
  });
  expect(calls == expected_calls, detail::text("the work was called ", calls, " times"));
}

struct CountedGradient {
  double* visits;

  void operator()(auto& team, const auto& row, const auto& w) const {
    team.once([&] { visits[row.position] += 1; });
    team.emit((team.sum(row.x * w) - row.y) * row.x);
  }
};

struct Descended {
  Index resumed_rounds;
  double first_weight;
  std::vector<double> visits;
  Holding holding;
  bool has_lost_records;
};

Descended descend(const HostLevel& level, LoopOptions loop, double rate = 1e-7) {
  const auto data = load<double>(level, fixtures + "regression_v1.csv");
  Buffer<double> w{level, data.columns()};
  Buffer<double> visits{level, data.local_rows()};
  Checkpoint checkpoint{level, data, {.every = 1}, {{"rate", rate}}};
  checkpoint.keep_per_record("visits", visits, data.holding());
  const MapReduceJob job{CountedGradient{visits.data()}, VectorSum<double>{data.columns()}};
  loop.rounds = 10;
  loop.tolerance = -1;
  const Report report = iterate(level, job, data, w, Descent{rate}, loop, checkpoint);
  return {report.resumed_rounds, w.to_vector()[0], visits.to_vector(), data.holding(), checkpoint.has_lost_records()};
}

/// On 5 ranks, of which each has 12 rows at first.
void own_loop() {
  const double unbroken = descend(Cpu{{.threads = 1}}, {}).first_weight;
  on_survivors(5, [&](const HostLevel& cluster, const Survivors& survivors) {
    const Lost& lost = survivors.lost;
    if (lost == Lost{0}) kill_rank(3);  // before the loop has been restored
    if (lost == Lost{0, 3}) expect(survivors.held_rounds.at("") == 4, "the rounds that are held");
    const Descended run =
        descend(cluster, lost.size() == 3 ? killing(2, 3) : killing(0, 5), lost.size() == 4 ? 2e-7 : 1e-7);
    if (lost.size() == 4)
      return expect(run.resumed_rounds == 0 && lost == Lost{0, 1, 2, 3}, "other settings start afresh");

    expect(lost == Lost{0, 3} && cluster.ranks() == 3, "the survivors");
    expect(run.resumed_rounds == 4 && run.has_lost_records, "the loop goes on from the last copy");
    expect_near(run.first_weight, unbroken, 1e-12, "the weight");
    for (Index i = 0; i < run.holding.count; ++i) {
      const Index first_holder = run.holding.index_of(i) / 12;
      expect(run.visits[i] == (first_holder == 0 || first_holder == 3 ? 6 : 10), "only the lost rows' state is new");
    }
    cluster.meet();
    kill_rank(1);  // the loop has ended, so it must run again for that rank's rows, and gets to round 3
  });
}

struct Fitted {
  double objective;
  Report report;
};

const CheckpointOptions saving{.every = 5};

Dataset<double> two_classes(const Level& level) {
  return load<double>(level, fixtures + "two_classes_v1.csv", {.class_numbers = true});
}

Fitted logistic(const Level& level, const LoopOptions& loop) {
  const LogisticFit fit = fit_logistic(level, two_classes(level), {.l2 = 1, .loop = loop, .checkpoint = saving});
  return {fit.objective, fit.report};
}

Fitted hinge(const Level& level, const LoopOptions& loop) {
  const AdmmFit fit =
      fit_admm(level, two_classes(level), {.loss = AdmmLoss::hinge, .l2 = 1, .loop = loop, .checkpoint = saving});
  return {fit.objective, fit.report};
}

Fitted factors(const Level& level, const LoopOptions& loop) {
  const auto pixels = load<double>(level, fixtures + "images_v1.csv", {.has_targets = false, .ignore = {"stroke"}});
  const NmfFit fit = fit_nmf(level, pixels, {.k = 2, .loop = loop, .checkpoint = saving});
  return {fit.objective, fit.report};
}

/// Those that were killed before are lost from the start.
void lose_rank_in(const std::string& name, Fitted (*fit)(const Level&, const LoopOptions&), int rank,
                  const LoopOptions& loop = {}) {
  const double unbroken = fit(Cpu{{.threads = 1}}, {}).objective;
  on_survivors(2, [&](const Level& cluster, const Survivors& survivors) {
    const auto [objective, report] = fit(cluster, killing(rank, 7, loop));
    if (std::ranges::count(survivors.lost, rank) == 0) return;
    expect(report.converged() && report.resumed_rounds >= 5, name + " goes on from the last copy, and converges");
    expect_near(objective, unbroken, 1e-6, name);
  });
}

/// On 5 ranks.
void shipped_fits() {
  lose_rank_in("async", logistic, 1, {.sync = Async{}});
  lose_rank_in("fsp", logistic, 0, {.sync = Fsp{}, .migration = Migration::background});
  lose_rank_in("hinge", hinge, 4);
  lose_rank_in("nmf", factors, 2);
}

/// Under any MPI.
void no_loss() {
  std::string cause;
  try {
    on_survivors(1, [](const HostLevel& cluster, const Survivors& survivors) {
      expect(survivors.lost.empty() && !rank_was_lost(), "no rank is lost");
      expect(Checkpoint{cluster, {}, {}, Fingerprint{.records = 1}}.saves() == mpi_survives_lost_ranks(),
             "copies are held only where they can serve");
      cluster.together([&] {
        if (cluster.rank() == 1) throw Error{"the work's own"};
      });
    });
  } catch (const RankError& error) {
    cause = error.what();
  }
  expect(cause == "rank 1: the work's own", "an error passes through, and is not '" + cause + "'");
}

}  // namespace

int main(int argc, char** argv) try {
  const MpiEnvironment mpi;
  const std::string scenario = argc > 1 ? argv[1] : "";
  no_loss();
  if (scenario == "own_loop") own_loop();
  if (scenario == "shipped_fits") shipped_fits();
  if (all_is_well) std::cout << "all is well\n";
  return all_is_well ? 0 : 1;
} catch (const std::exception& error) {
  std::cout << "FAILED: " << error.what() << '\n';
  return 1;
}
