// Work stealing. Who maps a block differs from run to run; what the loop computes must not.

#include <cstring>
#include <numeric>
#include <stdexcept>

#include "core/shared_memory.hpp"
#include "iterate/balance/block_claims.hpp"
#include "iterate/stamped_rows.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/iterate/per_record.hpp"
#include "support/budget.hpp"
#include "support/typed_level.hpp"

namespace test {
namespace {

using Hash = std::uint64_t;

/// In each round another draw of the ranks is slow.
LoopOptions stealing(Index rounds, std::uint64_t seed = 0) {
  return {.rounds = rounds, .steal = true, .slowdown = [seed](int rank, Index round) {
            return random_bits(seed + rank, round) % 3 == 0 ? 50 : 1;
          }};
}

Index total(const Report& report, Index RankReport::*count) {
  return std::transform_reduce(report.ranks.begin(), report.ranks.end(), Index{0}, std::plus{}, std::mem_fn(count));
}

OnHost<Watch<Hash>> idle() {
  return OnHost{Watch<Hash>{[](Hash, Buffer<double>&, const Round&) { return Progress{}; }}};
}

/// Every tenth round reads the visits that the records have counted, and starts them again.
template <class Matrix>
void check_counted_once(const Rows<float, Matrix>& rows, std::uint64_t seed) {
  constexpr Index rounds = 47;
  Buffer<double> state{level(), 1};
  const auto whole = MapReduceJob{Stamp{}, Sum<Hash>{}}.run(level(), rows, state);
  PerRecord<Index> notes{level(), rows.size(), 2};
  const auto miscounted = [&](Index visits) {
    const std::vector<Index> noted = notes.values().to_vector();
    Index wrong = 0;
    for (Index i = 0; i < rows.size(); ++i) wrong += noted[2 * i] != visits || noted[2 * i + 1] != rows[i].index;
    return wrong;
  };
  const Watch<Hash> watch{[&](Hash sum, Buffer<double>& /*state*/, const Round& round) {
    CHECK((sum == whole.value() && round.records == whole.records() && round.exact));
    if (round.number % 10 == 0) {
      CHECK(miscounted(10) == 0);
      notes.values().assign(std::vector<Index>(2 * rows.size()));
    }
    return Progress{};
  }};
  const Report report = iterate(level(), MapReduceJob{Stamp{.takes_notes = true}, Sum<Hash>{}}, notes.attach(rows),
                                state, OnHost{watch}, stealing(rounds, seed));
  CHECK(miscounted(rounds % 10) == 0);
  CHECK(total(report, &RankReport::records) == rounds * whole.records());
  CHECK((total(report, &RankReport::records_stolen) > 0) == (level().ranks() > 1));
}

TEST_CASE("every record counts once in each round, and keeps its state, whoever steals it") {
  const auto table = weighted_table();
  const auto dense = table.dense().spread();
  const auto sparse = table.spread();
  for (const std::uint64_t seed : {10, 20}) {
    check_counted_once(dense.records(level()), seed);
    check_counted_once(sparse.records(level()), seed);
  }
  const auto large = Table<float>::random(3001, 13).spread();
  const Index skipped = std::min<Index>(large.local_rows(), 7);
  check_counted_once(large.records(level()).slice({skipped, large.local_rows() - skipped}), 30);
  check_counted_once(repartition(level(), large, {.kind = Partition::Kind::round_robin}).records(level()), 40);
}

TEST_CASE("a block's memo lasts only while one rank maps it in every round") {
  struct Memo {
    Index first;
    double round;
  };
  Index remembered = 0;
  Index stale = 0;
  const auto remember = [&](const auto& tile, View<const double> round) {
    std::shared_ptr<void>& memo = *tile.records().memo;
    const Index first = tile.records()[0].index;
    if (const auto* const last = static_cast<const Memo*>(memo.get())) {
      ++(last->first == first && last->round == round[0] - 1 ? remembered : stale);
    }
    memo = std::make_shared<Memo>(Memo{first, round[0]});
  };
  const Watch<Hash> count{[](Hash, Buffer<double>& state, const Round& round) {
    state.assign(std::vector{static_cast<double>(round.number)});
    return Progress{};
  }};
  Buffer<double> state{level(), 1};
  iterate(level(), MapReduceJob{Tiled{remember, {.runs_jobs = true}}, Sum<Hash>{}}, weighted_table().dense().spread(),
          state, OnHost{count}, stealing(60));
  CHECK(stale == 0);
  CHECK(level().meet({.records = remembered}).records > 0);
}

TEST_CASE("one rank can stop or fail a loop that steals") {
  const auto data = weighted_table().dense().spread();
  const MapReduceJob job{Stamp{.takes_notes = true}, Sum<Hash>{}};
  Buffer<double> state{level(), 1};
  PerRecord<Index> notes{level(), data.local_rows(), 2};
  const auto rows = notes.attach(data.records(level()));
  LoopOptions options = stealing(100);
  options.on_round = [&](RoundEnd& round) {
    notes.values();
    round.stop = round.number == 5 && is_last_rank();
  };
  CHECK(iterate(level(), job, rows, state, idle(), options).rounds == 5);
  options.on_round = {};
  options.slowdown = [](int /*rank*/, Index round) { return round == 3 ? throw std::runtime_error{"out of luck"} : 1; };
  CHECK_THROWS_WITH(iterate(level(), job, rows, state, idle(), options), contains("out of luck"));
}

TEST_CASE("what cannot be stolen is an error on all ranks") {
  const auto table = weighted_table().dense();
  Buffer<double> state{level(), 1};
  const auto run = [&](const auto& data, const LoopOptions& options) {
    iterate(level(), MapReduceJob{Stamp{}, Sum<Hash>{}}, data, state, idle(), options);
  };
  const auto borrowed = borrow(level(), table.arrays(uneven_share(table.rows)));
  CHECK_THROWS_WITH(run(borrowed, stealing(1)), contains("load or copy_of"));
  CHECK_THROWS_WITH(run(table.spread(), {.sync = Fsp{}, .steal = true}), contains("under Bsp"));
  CHECK_THROWS_WITH(run(table.spread(), {.migration = Migration::blocking, .steal = true}), contains("under Bsp"));
  const Budget budget{1024};
  CHECK_THROWS_WITH(run(table.spread(), stealing(1)), contains("rows that stream"));
}

TEST_CASE("shared memory keeps its values and leaves its neighbours alone", "[once]") {
  std::vector<std::byte> memory((17 << 20) + 321);
  for (std::size_t i = 0; i < memory.size(); i += 61) memory[i] = static_cast<std::byte>(i % 251 + 1);
  const std::vector<std::byte> before = memory;
  const auto equal = [&](const std::byte* bytes, Extent part) {
    return std::memcmp(bytes, before.data() + part.first, part.count) == 0;
  };
  for (const Extent allowed : {Extent{5000, 100}, Extent{5001, std::ssize(memory) - 10'000}}) {
    const View<const std::byte> bytes{memory.data() + allowed.first, allowed.count};
    CHECK_FALSE(detail::share(bytes));
    auto permit = detail::allow_sharing(bytes.data(), bytes.size());
    CHECK_FALSE(detail::share({bytes.data(), bytes.size() + 1}));
    const auto seen = detail::attach(detail::share(bytes.slice({3, allowed.count - 3})).value(), false);
    CHECK(equal(memory.data(), {0, std::ssize(memory)}));
    permit.reset();
    std::memset(memory.data() + allowed.first, 0, allowed.count);
    CHECK(equal(seen.get(), {allowed.first + 3, allowed.count - 3}));
    CHECK(equal(memory.data(), {0, allowed.first}));
    CHECK(equal(memory.data() + allowed.end(), {allowed.end(), std::ssize(memory) - allowed.end()}));
    memory = before;
  }
}

TEST_CASE("thieves take from the back, but spare an owner that is one block behind", "[once]") {
  std::uint64_t word = 0;
  const detail::BlockClaims claims{reinterpret_cast<std::byte*>(&word), 3};
  CHECK(claims.steal(1) == 2);
  CHECK(claims.take_own(1) == 0);
  CHECK(claims.steal(1) == 1);
  CHECK_FALSE(claims.take_own(1));
  CHECK(claims.take_own(2) == 0);
  CHECK(claims.take_own(2) == 1);
  CHECK_FALSE(claims.steal(2));
  CHECK(claims.take_own(2) == 2);
  claims.close(3);
  CHECK_FALSE(claims.steal(3));
  CHECK(claims.loot(4) == 3);
}

}  // namespace
}  // namespace test
