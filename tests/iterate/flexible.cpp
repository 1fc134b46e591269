// Fsp and migration, on a clock that the map advances: so every run is the same.

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include "iterate/stamped_rows.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/per_record.hpp"
#include "metamr/mpi/ranks.hpp"
#include "support/affine.hpp"
#include "support/budget.hpp"
#include "support/sparse_table.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;
using test::Stamp;
using test::Watch;
using test::weighted_table;

namespace flexible {

struct Time {
  double now = 0;
  double record_seconds = 1e-3;

  LoopOptions on(LoopOptions options) {
    options.clock = [this] { return now; };
    return options;
  }
};

/// Runs a job on each block, and charges its records to the clock.
template <class Job>
struct Timed {
  Job job;
  Time* time;

  void operator()(const auto& tile, View<const double> state) const {
    time->now += time->record_seconds * static_cast<double>(tile.records().size());
    tile.emit(job.accumulate(tile.level(), tile.records(), state).totals().matrix()[0]);
  }
};

template <class Map, class Reduce>
auto timed(const Map& map, const Reduce& reduce, Time& time) {
  const Timed<MapReduceJob<Map, Reduce>> on_tile{MapReduceJob{map, reduce}, &time};
  return MapReduceJob{Tiled{on_tile, {.runs_jobs = true}}, reduce};
}

/// Each rank's speed is drawn anew every 15 rounds.
template <class Matrix>
Report check_counted_once(const test::TypedLevel& on, const Rows<float, Matrix>& rows, LoopOptions options,
                          std::uint64_t seed) {
  Time time;
  Buffer<double> state{on, 1};
  const auto job = timed(Stamp{.takes_notes = true}, Sum<std::uint64_t>{}, time);
  const auto whole = timed(Stamp{}, Sum<std::uint64_t>{}, time).run(on, rows, state);
  PerRecord<Index> notes{on, rows.size(), 2};
  const auto draw_speed = [&](Index round) {
    time.record_seconds = 1e-3 * std::pow(8, random_uniform(seed + on.rank(), round / 15));
  };
  Index wrong_rounds = 0;
  const Watch<std::uint64_t> watch{[&](std::uint64_t sum, Buffer<double>& /*state*/, const Round& round) {
    wrong_rounds += sum != whole.value() || round.records != whole.records() ? 1 : 0;
    draw_speed(round.number);
    return Progress{};
  }};
  draw_speed(0);
  options.rounds = 90;
  Report report = iterate(on, job, notes.attach(rows), state, OnHost{watch}, time.on(options));
  CHECK(wrong_rounds == 0);

  const std::vector<Index> noted = notes.values().to_vector();
  Index visits = 0;
  Index misplaced = 0;
  for (Index i = 0; i < rows.size(); ++i) {
    visits += noted[2 * i];
    const bool has_its_rounds = std::holds_alternative<Fsp>(options.sync) || noted[2 * i] == options.rounds;
    misplaced += has_its_rounds && noted[2 * i + 1] == rows.index_at(i) ? 0 : 1;
  }
  CHECK(misplaced == 0);
  Index mapped = 0;
  Index in_transit = 0;
  for (const RankReport& rank : report.ranks) {
    mapped += rank.records;
    in_transit += rank.records_given - rank.records_taken;
  }
  CHECK(on.meet({.records = visits}).records == mapped);
  CHECK(in_transit == 0);
  return report;
}

Index most_moves(const Report& report) { return std::ranges::max(report.ranks, {}, &RankReport::moves).moves; }

TEST_CASE("every record counts once, and keeps its state, through repeated migrations") {
  const auto table = weighted_table();
  const auto dense = table.dense().spread();
  const auto sparse = table.spread();
  const Index fewest_moves = level().ranks() > 1 ? 2 : 0;
  std::uint64_t seed = 0;
  for (const Migration migration : {Migration::blocking, Migration::background}) {
    for (const Sync& sync : {Sync{Bsp{}}, Sync{Fsp{.interval = 0.3, .block_rows = 17}}}) {
      const LoopOptions options{.sync = sync, .migration = migration};
      CHECK(most_moves(check_counted_once(level(), dense.records(level()), options, seed += 10)) >= fewest_moves);
      CHECK(most_moves(check_counted_once(level(), sparse.records(level()), options, seed += 10)) >= fewest_moves);
    }
  }
  const test::Budget budget{4096};
  const LoopOptions tuned{.sync = Fsp{}, .migration = Migration::background};
  check_counted_once(level(), table.dense().spread().records(level()), tuned, 1);
  check_counted_once(level(), table.spread().records(level()), tuned, 2);
}

TEST_CASE("rows migrate between groups of ranks") {
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, level().rank() / 2, 0, &pair);
  const Ranks inner{pair, level().local()};
  MPI_Comm_free(&pair);
  const Ranks nested{MPI_COMM_WORLD, inner};
  const auto data = weighted_table().dense().spread();
  const Report report = check_counted_once(nested, data.records(nested), {.migration = Migration::background}, 3);
  CHECK((most_moves(report) > 0) == (level().ranks() > 1));
}

TEST_CASE("a rank takes no more rows than its memory limit allows") {
  const auto data = weighted_table().dense().spread();
  constexpr Index record_bytes = (12 + 2 + 1) * 4 + 16;
  const LoopOptions options{.migration = Migration::blocking, .migration_bytes = 20 * record_bytes};
  const Report report = check_counted_once(level(), data.records(level()), options, 4);
  for (const RankReport& rank : report.ranks) CHECK(rank.records_taken - rank.records_given <= 20);
  CHECK((most_moves(report) > 0) == (level().ranks() > 1));
}

struct Deviation {
  METAMR_HD void operator()(auto& team, const auto& row, View<const double> w) const { team.emit(w - row.y); }
};

TEST_CASE("a fast rank's records count no more than a slow one's, on shards sorted by label") {
  test::Table<double> table = test::Table<double>::random(600, 1);
  for (Index i = 0; i < 600; ++i) table.y[i] = i < 150 ? 1 : 0;
  Time time{.record_seconds = level().rank() + 1 == level().ranks() ? 4e-3 : 1e-3};
  Buffer<double> w{level(), 1};
  const LoopOptions options{.rounds = 5000, .tolerance = 1e-10, .sync = Fsp{.interval = 0.1, .block_rows = 25}};
  const Report report = iterate(level(), timed(Deviation{}, VectorSum<double>{1}, time), table.spread(), w,
                                Descent{0.8}, time.on(options));
  CHECK(report.converged());
  CHECK_THAT(w.to_vector()[0], test::WithinAbs(0.25, 1e-9));
  CHECK(report.ranks.back().records < 30 * report.rounds + 600);
  CHECK(std::ssize(report.intervals) == report.rounds);
  CHECK(report.intervals.back() == 0.1);
}

struct StateItself {
  METAMR_HD double operator()(Index /*record*/, View<const double> state) const { return state[0]; }
};

/// Each rank has 100 records, and maps 10 in a round, but the last rank 5. The state is `first`, and then 1.
template <class Reduce>
Report run_stepwise(double first, const std::function<Progress(double, const Round&)>& see, Fsp fsp = {}) {
  Time time{.record_seconds = level().rank() + 1 == level().ranks() ? 2e-3 : 1e-3};
  Buffer<double> state{level(), std::vector{first}};
  const Watch<double> watch{[&](double total, Buffer<double>& next, const Round& round) {
    next.assign(std::vector{1.0});
    return see(total, round);
  }};
  fsp.interval = 10e-3;
  fsp.block_rows = 5;
  const LoopOptions options{.rounds = 60, .sync = fsp};
  return iterate(level(), timed(StateItself{}, Reduce{}, time), Indices{{0, 100}}, state, OnHost{watch},
                 time.on(options));
}

TEST_CASE("a loop converges only once every record has been seen since it settled") {
  const Report report = run_stepwise<Sum<double>>(
      1, [](double, const Round& round) { return Progress{.change = round.number <= 7 ? 1.0 : 0.0}; });
  CHECK(report.converged());
  CHECK(report.rounds == 7 + 20);
}

TEST_CASE("totals follow the blocks, and a recount clears what rounding left in them") {
  const double ranks = level().ranks();
  std::vector<double> totals;
  const auto note = [&](double total, const Round& /*round*/) {
    totals.push_back(total);
    return Progress{};
  };
  run_stepwise<Sum<double>>(0, note);
  CHECK(totals[1] == 10 * ranks - 5);
  CHECK(totals[20] == 100 * ranks);
  totals.clear();
  run_stepwise<Sum<double>>(1e30 / 3, note);
  CHECK(totals[20] != 100 * ranks);
  CHECK(totals.back() == 100 * ranks);
  totals.clear();
  run_stepwise<Max<double>>(9, note);
  CHECK(totals[19] == 9);
  CHECK(totals[20] == 1);
}

TEST_CASE("without totals an update sees what the round mapped, and it can ask for a whole pass") {
  const Index ranks = level().ranks();
  const auto see = [&](double total, const Round& round) {
    const bool is_whole = round.number % 7 == 1;
    CHECK(round.records == (is_whole ? 100 * ranks : 10 * ranks - 5));
    CHECK(total == static_cast<double>(round.records));
    CHECK_THAT(
        round.share,
        test::WithinRel(is_whole ? 1 : 0.1 * static_cast<double>(ranks) / static_cast<double>(ranks + 1), 1e-12));
    return Progress{.needs_whole_pass = round.number % 7 == 0};
  };
  run_stepwise<Sum<double>>(1, see, {.keeps_totals = false});
}

TEST_CASE("a tile map finds its memo again with its block") {
  const auto data = test::Table<float>::random(90, 1).spread();
  Index visits = 0;
  Index remembered = 0;
  const auto remember = [&](const auto& tile, const auto& /*state*/) {
    std::shared_ptr<void>* const memo = tile.records().memo;
    const Index first = tile.records().first_position;
    visits += tile.records().size();
    if (memo == nullptr) return;
    if (*memo && *static_cast<Index*>(memo->get()) == first) remembered += tile.records().size();
    *memo = std::make_shared<Index>(first);
  };
  Buffer<double> state{level(), 1};
  const Watch<std::uint64_t> watch{[](std::uint64_t, Buffer<double>&, const Round&) { return Progress{}; }};
  iterate(level(), MapReduceJob{Tiled{remember}, Sum<std::uint64_t>{}}, data, state, OnHost{watch},
          {.rounds = 3, .sync = Fsp{.interval = 100, .block_rows = 10}});
  CHECK(visits == 3 * data.local_rows());
  CHECK(remembered == 2 * data.local_rows());
}

TEST_CASE("what Fsp and migration cannot take is an error on all ranks") {
  Time time;
  Buffer<double> state{level(), 1};
  const auto sum = timed(StateItself{}, Sum<double>{}, time);
  const OnHost idle{
      [](const auto& /*total*/, Buffer<double>& /*state*/, const Round& /*round*/) { return Progress{}; }};
  const auto run = [&](const auto& job, const LoopOptions& options) {
    iterate(level(), job, Indices{{0, 9}}, state, idle, options);
  };
  const MapReduceJob ordered{Tiled{[](const auto& /*tile*/, const auto& /*state*/) {}}, test::Compose{}};
  CHECK_THROWS_WITH(run(ordered, {.sync = Fsp{}}), test::contains("must commute"));
  CHECK_THROWS_WITH(run(sum, {.migration = Migration::blocking}), test::contains("can migrate"));
  CHECK_THROWS_WITH(run(sum, {.sync = Fsp{.interval = level().rank() == 0 ? -1.0 : 1.0}}),
                    test::contains("not negative"));
  CHECK_THROWS_WITH(run(sum, {.sync = Fsp{.assumed_fall = 0}}), test::contains("the assumed fall"));
  CHECK_THROWS_WITH(run(sum, {.slowdown = [](int rank, Index) { return rank == 0 ? 0.5 : 1; }}),
                    test::contains("at least 1"));
  if (level().ranks() > 1)
    CHECK_THROWS_WITH(run(sum, {.sync = Fsp{.interval = level().rank() + 1.0}}), test::contains("interval"));
}

TEST_CASE("a failure while rows travel reaches all ranks") {
  const auto data = test::Table<float>::random(200'000, 8).spread();
  for (Index failing_round = 3; failing_round < 9; ++failing_round) {
    Time time;
    Buffer<double> state{level(), 1};
    LoopOptions options = time.on({.migration = Migration::background});
    options.on_round = [&](const RoundEnd& end) {
      time.record_seconds = level().rank() == 0 ? 1e-3 : 1e-2;
      if (end.number == failing_round && level().rank() == 0) throw std::runtime_error{"out of luck"};
    };
    const Watch<std::uint64_t> watch{[](std::uint64_t, Buffer<double>&, const Round&) { return Progress{}; }};
    CHECK_THROWS_WITH(iterate(level(), timed(Stamp{}, Sum<std::uint64_t>{}, time), data, state, OnHost{watch}, options),
                      test::contains("out of luck"));
  }
}

}  // namespace flexible
