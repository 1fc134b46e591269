#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "metamr/iterate/iterate.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;

// The sizes reach each method of both levels: a table for each team, fixed point, logs in shared memory, and sorted
// logs.

namespace {

/// Some rows of a table for each record. Values are small whole numbers, so that sums are exact in any order.
struct Pattern {
  Index records;
  Index keys;
  Index width;
  int hot_percent = 0;    ///< of the emits go to the last key
  Index emits = 1;        ///< by a usual record
  Index burst_emits = 1;  ///< by every thousandth, of which the first record gives no warning

  METAMR_HD Index emits_of(Index record) const { return record % 1000 == 999 ? burst_emits : emits; }
  METAMR_HD Index key(Index record, Index emit) const {
    const std::uint64_t bits = random_bits(record, emit);
    return static_cast<int>(bits >> 40U) % 100 < hot_percent ? keys - 1 : static_cast<Index>(bits % keys);
  }
};

struct EmitPattern {
  Pattern pattern;

  METAMR_HD void operator()(auto& team, Index record, const auto& ramp) const {
    for (Index emit = 0; emit < pattern.emits_of(record); ++emit) {
      const Index key = pattern.key(record, emit);
      team.emit(part<0>, key, ramp * static_cast<double>(record % 7 - 2));
      team.emit(part<1>, key, Indexed<int>{static_cast<int>(record % 1009), record});
    }
    team.emit(part<2>, record);
  }
};

bool gives_exact_tables(const Pattern& pattern) {
  std::vector<double> ramp(pattern.width);
  for (Index c = 0; c < pattern.width; ++c) ramp[c] = static_cast<double>(c + 1);
  const Several reduce{KeyedSum<double>{pattern.keys, pattern.width}, Keyed<ArgMax<int>>{pattern.keys}, Sum<Index>{}};
  const auto result = MapReduceJob{EmitPattern{pattern}, reduce}.run(
      level(), Indices{test::uneven_share(pattern.records)}, Buffer{level(), ramp});

  const ArgMax<int> larger;
  std::vector<double> sums(pattern.keys);
  std::vector<Indexed<int>> largest(pattern.keys, larger.identity());
  for (Index record = 0; record < pattern.records; ++record) {
    for (Index emit = 0; emit < pattern.emits_of(record); ++emit) {
      const Index key = pattern.key(record, emit);
      sums[key] += static_cast<double>(record % 7 - 2);
      largest[key] = larger(largest[key], {static_cast<int>(record % 1009), record});
    }
  }
  bool right = result[part<2>] == pattern.records * (pattern.records - 1) / 2;
  for (Index key = 0; key < pattern.keys; ++key) {
    right = right && result[part<1>][key][0].index == largest[key].index;
    for (Index c = 0; c < pattern.width; ++c) right = right && result[part<0>][key][c] == sums[key] * ramp[c];
  }
  return right;
}

void check_patterns(const std::vector<Pattern>& patterns) {
  for (const Pattern& p : patterns) {
    CAPTURE(p.records, p.keys, p.width, p.hot_percent, p.emits, p.burst_emits);
    CHECK(gives_exact_tables(p));
  }
}

struct RowByKey {
  Index keys;
  Index stray = -1;  ///< this row takes a key too many

  METAMR_HD void operator()(auto& team, const auto& row) const {
    const Index key = row.index % 2 == 0 ? 0 : static_cast<Index>(random_bits(1, row.index) % keys);
    team.emit(row.index == stray ? keys : key, row.x);
  }
};

struct CountKey {
  Index keys;

  METAMR_HD KeyValue<int> operator()(Index record) const { return {record * 7919 % keys, 1}; }
  METAMR_HD KeyValue<int> operator()(Index record, View<const int> /*state*/) const { return (*this)(record); }
};

struct OneToEitherKey {
  METAMR_HD KeyValue<float> operator()(Index record) const { return {record % 64 == 0 ? 1 : 0, 1}; }
};

struct AddFirstCount {
  METAMR_HD Progress operator()(auto& team, const auto& totals, View<int> state, const Round& /*round*/) const {
    team.once([&] { state[0] += totals.value()[0][0]; });
    return {.change = 1};
  }
};

/// A row's values are its bins. Each column has its own, which take a sum, a sum of wide integers and a count.
struct BinEachColumn {
  Index bins;

  static METAMR_HD Index weight(Index record) { return record % 7 - 2; }
  static METAMR_HD Index wide(Index record) { return weight(record) * 3'000'000'019; }

  METAMR_HD void operator()(auto& team, const auto& row) const {
    for (Index c = 0; c < row.x.size(); ++c) {
      const Index key = c * bins + static_cast<Index>(row.x[c]);
      team.emit(part<0>, key, static_cast<float>(weight(row.index)));
      team.emit(part<1>, key, wide(row.index));
      team.emit(part<2>, key, 1);
    }
    team.emit(part<3>, team.sum(row.x));
  }
};

template <class T>
struct ValueToKey {
  Index keys;

  METAMR_HD KeyValue<T> operator()(Index record, View<const T> values) const { return {record % keys, values[record]}; }
};

/// Keys differ in their scale, over the type's whole range, and in how far their values spread below it.
template <class T>
void check_sums_of_any_range() {
  using Limits = std::numeric_limits<T>;
  constexpr Index keys = 5003;
  constexpr Index records = 80 * keys;
  constexpr Index special_keys = 4;
  constexpr int least = Limits::min_exponent - Limits::digits;
  constexpr int range = Limits::max_exponent - 8 - least;
  std::vector<T> values(records);
  std::vector<long double> sums(keys);
  std::vector<long double> magnitudes(keys);
  for (Index i = 0; i < records; ++i) {
    const Index key = i % keys;
    const auto drop = static_cast<int>(random_bits(1, i) % (1 + key % 3 * 70));
    const double fraction = random_uniform(2, i) - (key % 2 == 0 ? 0.5 : 0);
    values[i] = static_cast<T>(std::ldexp(fraction, least + static_cast<int>(key % range) - drop));
    sums[key] += values[i];
    magnitudes[key] += std::abs(values[i]);
  }
  values[30 * keys] = values[30 * keys + 2] = Limits::infinity();
  values[50 * keys + 1] = values[50 * keys + 2] = -Limits::infinity();
  values[70 * keys + 3] = Limits::quiet_NaN();

  const Buffer state{level(), values};
  const MapReduceJob job{ValueToKey<T>{keys}, KeyedSum<T>{keys}};
  const auto run = [&] {
    const auto result = job.run(level(), Indices{test::uneven_share(records)}, state);
    return std::vector<T>(result.value().data(), result.value().data() + keys);
  };
  const std::vector<T> first = run();
  CHECK(first[0] == Limits::infinity());
  CHECK(first[1] == -Limits::infinity());
  CHECK((std::isnan(first[2]) && std::isnan(first[3])));
  Index wrong = 0;
  for (Index key = special_keys; key < keys; ++key) {
    wrong += std::abs(first[key] - sums[key]) <= 8 * Limits::epsilon() * magnitudes[key] ? 0 : 1;
  }
  CHECK(wrong == 0);
  for (int again = 0; again < 3; ++again) {
    CHECK(std::equal(first.begin() + special_keys, first.end(), run().begin() + special_keys));
  }
}

}  // namespace

TEST_CASE("keyed tables are exact at every size", "[keyed]") {
  check_patterns({{0, 100000, 3},
                  {1, 100000, 3},
                  {3001, 17, 1},
                  {3001, 300, 2},
                  {300007, 300, 2},
                  {150001, 64, 33},
                  {300007, 200003, 1},
                  {40009, 5000, 37},
                  {2003, 300, 1500},
                  {101, 20, 70001}});
}

TEST_CASE("keyed tables are exact when one key is hot", "[keyed]") {
  check_patterns({{300007, 300, 2, 90}, {300007, 200003, 1, 50}, {300007, 200003, 1, 100}, {40009, 5000, 37, 90}});
}

TEST_CASE("records may emit to no key, to many, or to far more than the others", "[keyed]") {
  check_patterns({{100003, 50000, 2, 0, 0, 3},
                  {100003, 300, 2, 0, 1, 200},
                  {5003, 50000, 2, 0, 40, 40},
                  {301, 1000, 3, 0, 700, 700},
                  {8003, 50000, 2, 0, 1, 3000}});
}

TEST_CASE("a keyed table too large for a copy on each thread is exact", "[keyed]") {
  if (level().ranks() > 2) return;  // memory
  check_patterns({{70001, 35000, 256, 10}, {3001, 35000, 256, 10, 1, 40000}});
}

TEST_CASE("floats in a large keyed table give the same bits in each run", "[keyed]") {
  const auto table = test::Table<float>::random(200003, 3);
  const Dataset<float> data = table.spread();
  for (const Index keys : {700, 150000}) {
    const MapReduceJob job{RowByKey{keys}, KeyedSum<float>{keys, 3}};
    const auto run = [&] {
      const auto result = job.run(level(), data);
      return std::vector<float>(result.value().data(), result.value().data() + keys * 3);
    };
    std::vector<double> expected(keys * 3);
    for (Index i = 0; i < table.rows * 3; ++i) {
      expected[(i / 3 % 2 == 0 ? 0 : random_bits(1, i / 3) % keys) * 3 + i % 3] += table.x[i];
    }
    const std::vector<float> first = run();
    CAPTURE(keys);
    CHECK(test::relative_error(first, expected) < 1e-5);
    for (int again = 0; again < 10; ++again) CHECK((run() == first));
  }
}

TEST_CASE("histograms of each column are exact", "[keyed]") {
  for (const auto& [columns, bins] : {std::pair<Index, Index>{1, 900}, {28, 256}, {33, 20}, {210, 30}}) {
    const Index rows = columns < 100 ? 300007 : 70001;
    const Index keys = columns * bins;
    auto table = test::Table<float>::random(rows, columns);
    std::vector<Index> sums(keys);
    std::vector<Index> wide_sums(keys);
    std::vector<int> counts(keys);
    double total = 0;
    for (Index i = 0; i < rows * columns; ++i) {
      const Index bin = i % 5 == 0 ? bins - 1 : static_cast<Index>(random_bits(3, i) % bins);
      const Index key = i % columns * bins + bin;
      table.x[i] = static_cast<float>(bin);
      sums[key] += BinEachColumn::weight(i / columns);
      wide_sums[key] += BinEachColumn::wide(i / columns);
      ++counts[key];
      total += table.x[i];
    }
    const Several reduce{KeyedSum<float>{keys}, KeyedSum<Index>{keys}, KeyedSum<int>{keys}, Sum<double>{}};
    const auto result = MapReduceJob{BinEachColumn{bins}, reduce}.run(level(), table.spread());
    CAPTURE(columns, bins);
    CHECK(std::equal(sums.begin(), sums.end(), result[part<0>].data()));
    CHECK(std::equal(wide_sums.begin(), wide_sums.end(), result[part<1>].data()));
    CHECK(std::equal(counts.begin(), counts.end(), result[part<2>].data()));
    CHECK(result[part<3>] == total);
  }
}

TEST_CASE("keyed sums of any range are accurate, and give the same bits in each run", "[keyed]") {
  check_sums_of_any_range<float>();
  check_sums_of_any_range<double>();
}

TEST_CASE("a long sum of floats in a large table does not stall", "[keyed][once]") {
  constexpr Index records = Index{64} << 20;
  const auto sums =
      MapReduceJob{OneToEitherKey{}, KeyedSum<float>{300000}}.run(level(), Indices{test::uneven_share(records)});
  CHECK_THAT(sums.value()[0][0], test::WithinRel(63.0 * (1 << 20), 1e-6));
}

TEST_CASE("a key beyond a large table is an error on every rank", "[keyed]") {
  const Dataset<float> data = test::Table<float>::random(200003, 3).spread();
  for (const Index keys : {700, 150000}) {
    for (const Index stray : {0, 200002}) {
      const MapReduceJob job{RowByKey{keys, stray}, KeyedSum<float>{keys, 3}};
      CHECK_THROWS_WITH(job.run(level(), data), test::contains("key"));
    }
  }
}

TEST_CASE("a value map fills a large table, in a long loop too", "[keyed]") {
  constexpr Index keys = 300000;
  const MapReduceJob job{CountKey{keys}, KeyedSum<int>{keys}};
  const auto counts = job.run(level(), Indices{test::uneven_share(2 * keys)});
  CHECK(std::count(counts.value().data(), counts.value().data() + keys, 2) == keys);

  Buffer<int> first_count{level(), 1};
  const Index rounds = level().ranks() == 1 ? 80 : 3;  // one rank's short rounds would be replayed
  iterate(level(), job, Indices{test::uneven_share(100)}, first_count, AddFirstCount{}, {.rounds = rounds});
  CHECK(first_count.to_vector().front() == rounds);
}
