#include <csignal>
#include <stdexcept>

#include "checkpoints/folder.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/stop_signals.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::contains;
using test::Folder;
using test::level;

namespace {

const auto table = test::Table<double>::random(30, 3);

/// Keeps two values for each record: how often it was mapped, and its smoothed error, which steers the descent.
struct SmoothedGradient {
  double* memory;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    double* const own = memory + 2 * row.position;
    const double error = (own[1] + team.sum(row.x * w) - row.y) / 2;
    team.once([&] {
      own[0] += 1;
      own[1] = error;
    });
    team.emit(error * row.x);
  }
};

struct Outcome {
  Report report;
  std::vector<double> w;
  std::vector<double> memory;
};

Outcome descend(const CheckpointOptions& options, LoopOptions loop, const test::TypedLevel& on = level(),
                const Dataset<double>& data = table.spread()) {
  Buffer<double> w{on, 3};
  Buffer<double> memory{on, 2 * data.local_rows()};
  Checkpoint checkpoint{on, data, options, {{"rate", 0.01}}};
  checkpoint.keep_per_record("memory", memory, data.holding(), 2);
  const MapReduceJob job{SmoothedGradient{memory.data()}, VectorSum<double>{3}};
  loop.tolerance = -1;
  const Report report = iterate(on, job, data, w, Descent{0.01}, loop, checkpoint);
  return {report, w.to_vector(), memory.to_vector()};
}

void check_same(const Outcome& resumed, const Outcome& unbroken, double tolerance = 0) {
  CHECK(resumed.report.rounds == unbroken.report.rounds);
  CHECK(test::relative_error(resumed.w, unbroken.w) <= tolerance);
  CHECK(test::relative_error(resumed.memory, unbroken.memory) <= tolerance);
}

Index saved_rounds(const Folder& folder) {
  return load_tensors(level(), folder.path()).tensors.at("rounds").values<Index>().at(0);
}

/// A loop of one round, for what its checkpoint keeps.
Report run_one_round(Checkpoint& checkpoint) {
  Buffer<double> w{level(), 3};
  Buffer<double> memory{level(), 2 * table.rows};
  const MapReduceJob job{SmoothedGradient{memory.data()}, VectorSum<double>{3}};
  return iterate(level(), job, table.spread(), w, Descent{0.01}, {.rounds = 1}, checkpoint);
}

}  // namespace

TEST_CASE("a loop with per-record state ends with the same bits after any break") {
  const Folder folder;
  for (Index rounds = 0; rounds < 4; ++rounds) {
    check_same(descend(folder.resuming(), {.rounds = rounds}), descend({}, {.rounds = rounds}));
  }
  // Long enough for a GPU to replay rounds between the saves.
  const Outcome resumed = descend({.path = folder.path(), .every = 100, .resume = true}, {.rounds = 290});
  CHECK(resumed.report.resumed_rounds == 3);
  check_same(resumed, descend({}, {.rounds = 290}));
  check_same(descend(folder.resuming(), {.rounds = 5}), resumed);
}

TEST_CASE("a loop is saved by the count of rounds or by the clock, and not when it throws") {
  const LoopOptions crashing{.on_round = [](const RoundEnd& end) {
    if (end.number == 8 && level().rank() == level().ranks() - 1) throw std::runtime_error{"crash"};
  }};
  const Folder folder;
  CHECK_THROWS_WITH(descend({.path = folder.path(), .every = 3}, crashing), contains("crash"));
  CHECK(saved_rounds(folder) == 6);
  folder.remove();
  CHECK_THROWS(descend({.path = folder.path(), .seconds = level().rank() == 0 ? 0 : HUGE_VAL}, crashing));
  CHECK(saved_rounds(folder) == 7);
  check_same(descend(folder.resuming(), {.rounds = 10}), descend({}, {.rounds = 10}));
}

TEST_CASE("per-record state follows its records to other ranks, and comes from a file of format version 1") {
  const Outcome unbroken = descend({}, {.rounds = 9});
  const Folder folder;
  descend(folder.resuming(), {.rounds = 2});
  if (level().rank() == 0) {
    const auto alone = level().local();
    descend(folder.resuming(), {.rounds = 4}, alone, copy_of(alone, table.arrays({0, table.rows})));
  }
  const Extent even = even_share(table.rows, level().rank(), level().ranks());
  descend(folder.resuming(), {.rounds = 6}, level(), copy_of(level(), table.arrays(even)));
  const Outcome resumed = descend(folder.resuming(), {.rounds = 9});
  CHECK(resumed.report.resumed_rounds == 6);
  check_same(resumed, unbroken, 1e-14);

  folder.take_fixture("loop");
  const Outcome from_fixture = descend(folder.resuming(), {.rounds = 9});
  CHECK(from_fixture.report.resumed_rounds == 2);
  check_same(from_fixture, unbroken, 1e-14);
}

TEST_CASE("writes the fixture of a user's loop into the current folder", "[.fixtures]") {
  CHECK(descend({.path = "loop_checkpoint_v1.safetensors"}, {.rounds = 2}).report.rounds == 2);
}

TEST_CASE("per-record state is saved in the order of the records, whatever the partition") {
  const Folder folder;
  const Index ranks = level().ranks();
  const Holding round_robin{level().rank(), 4, ranks};
  std::vector<Index> indices(4);
  for (Index i = 0; i < 4; ++i) indices[i] = round_robin.first + i * ranks;
  Buffer<Index> state{level(), indices};
  Checkpoint saving{level(), table.spread(), folder.resuming()};
  saving.keep_per_record("indices", state, round_robin);
  run_one_round(saving);

  const Holding block{4 * Index{level().rank()}, 4, 1};
  Checkpoint resuming{level(), table.spread(), folder.resuming()};
  resuming.keep_per_record("indices", state, block);
  run_one_round(resuming);
  CHECK(state.to_vector() == std::vector{block.first, block.first + 1, block.first + 2, block.first + 3});

  Checkpoint too_wide{level(), table.spread(), folder.resuming()};
  too_wide.keep_per_record("indices", state, block, level().rank() == ranks - 1 ? 2 : 1);
  CHECK_THROWS_WITH(run_one_round(too_wide), contains("'indices' has 32 bytes, not 16 for each of 4 records"));
}

TEST_CASE("a signal to one rank saves and ends the loop on all, and the earlier handler comes back") {
  const Folder folder;
  const int number = GENERATE(SIGINT, SIGTERM);
  const auto earlier = std::signal(number, SIG_IGN);
  {
    const StopSignals signals;
    CHECK_THROWS_WITH(StopSignals{}, contains("has a StopSignals already"));
    const bool is_last = level().rank() == level().ranks() - 1;
    const auto signal_twice = [&](const RoundEnd& end) {
      for (int i = 0; i < 2 && is_last && end.number == 3; ++i) std::raise(number);
    };
    const Outcome stopped = descend({.path = folder.path(), .interrupt = signals.flag()}, {.on_round = signal_twice});
    CHECK(stopped.report.reason == StopReason::interrupted);
    CHECK(signals.received() == (is_last ? number : 0));
    check_same(stopped, descend({}, {.rounds = 3}));
  }
  CHECK(std::signal(number, earlier) == SIG_IGN);
  check_same(descend(folder.resuming(), {.rounds = 5}), descend({}, {.rounds = 5}));
}

TEST_CASE("named state comes back in each stage, and state that does not fit is refused") {
  const Folder folder;
  for (const bool resumes : {false, true}) {
    Checkpoint checkpoint{level(), table.spread(), folder.resuming()};
    for (const int stage : {1, 2}) {
      std::uint64_t random = resumes ? 0 : random_bits(0, stage);
      std::vector<float> history(resumes ? 0 : stage, 0.5F);
      checkpoint.stage(std::to_string(stage));
      checkpoint.keep("random", random);
      checkpoint.keep("history", history);
      CHECK(checkpoint.resumes() == resumes);
      run_one_round(checkpoint);
      CHECK(random == random_bits(0, stage));
      CHECK(history == std::vector<float>(stage, 0.5F));
    }
    CHECK_THROWS_WITH(run_one_round(checkpoint), contains("a checkpoint serves one loop"));
  }

  const auto resume_with = [&](const char* name, auto value) {
    Checkpoint checkpoint{level(), table.spread(), folder.resuming()};
    checkpoint.stage("2");
    checkpoint.keep(name, value);
    run_one_round(checkpoint);
  };
  CHECK_THROWS_WITH(resume_with("other", 0.0), contains("it has no 'other'"));
  CHECK_THROWS_WITH(resume_with("random", 0.0), contains("its 'random' holds U64, not F64"));
  CHECK_THROWS_WITH(resume_with("history", 0.0F), contains("its 'history' holds 8 bytes, not 4"));
  CHECK_THROWS_WITH(resume_with("random", std::uint64_t{}), contains("a 'history', which this run does not keep"));
  CHECK_THROWS_WITH(resume_with("rounds", 0), contains("the name is taken"));
}

TEST_CASE("a checkpoint of other data, a damaged one, and one that is not to be resumed are refused and stay") {
  const Folder folder;
  descend(folder.resuming(), {.rounds = 2});
  const std::string saved = folder.content();
  const auto check_refused = [&](const test::Table<double>& other, const std::string& reason) {
    CHECK_THROWS_WITH(descend(folder.resuming(), {}, level(), other.spread()), contains(reason));
  };
  check_refused(test::Table<double>::random(31, 3), "other data, with 30 records, not 31");
  check_refused(test::Table<double>::random(30, 4), "other data, with 3 features, not 4");
  std::vector<test::Table<double>> others(5, table);
  others[0].x.back() = std::nextafter(table.x.back(), 2);
  others[1].y[0] = 0;
  others[2].weights.assign(30, 2);
  std::swap(others[3].x[0], others[3].x[1]);
  std::swap(others[4].x[0], others[4].x[3]);
  for (const auto& other : others) check_refused(other, "other data: the values, targets, weights or their order");
  CHECK_THROWS_WITH((Checkpoint{level(), table.spread(), folder.resuming()}), contains("'rate' is 0.01, not unset"));
  CHECK_THROWS_WITH(descend({.path = folder.path()}, {}), contains("exists already; resume from it"));
  CHECK(folder.content() == saved);

  folder.replace(saved + "x");
  check_refused(table, "the file is damaged: its checksum does not match");
  folder.replace(saved.substr(0, saved.size() / 2));
  check_refused(table, "the file is damaged: it is cut off");
  folder.replace("");
  check_refused(table, "the file is empty");
  save_tensors(level(), {.kind = "linear_model"}, folder.path());
  check_refused(table, "it holds a 'linear_model', not a 'checkpoint'");

  CHECK_THROWS_WITH(descend({.path = folder.path() + "s/absent"}, {}), contains("No such file or directory"));
  CHECK_THROWS_WITH(descend({.resume = true}, {}), contains("no checkpoint path to resume from"));
  CHECK_THROWS_WITH(descend({.path = folder.path(), .every = -1}, {}), contains("every -1 rounds"));
}
