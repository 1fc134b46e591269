#include "metamr/data/mini_batches.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/iterated.hpp"
#include "support/affine.hpp"
#include "support/budget.hpp"
#include "support/sparse_table.hpp"
#include "support/typed_level.hpp"

// The same functors on rows that stream, and on sparse rows.

using namespace metamr;
using test::level;

namespace {

struct WeightedGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.emit(row.weight * error * row.x);
  }
};

/// Whether each row is where its index says, in order.
struct Itinerary {
  METAMR_HD test::Affine operator()(const Row<float>& row) const {
    const bool in_place = row.x[0] == static_cast<float>(row.index) && row.y == -row.x[0] && row.weight == row.x[1];
    return test::AffineOfIndex{}(in_place ? row.index : 0);
  }
};

test::Table<float> numbered_rows(Index rows, Index columns) {
  auto table = test::Table<float>::random(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    table.y[i] = -(table.at(i, 0) = static_cast<float>(i));
    table.weights.push_back(table.at(i, 1));
  }
  return table;
}

template <class T>
std::vector<double> serial_gradient(const test::SparseTable<T>& table, const std::vector<T>& w) {
  std::vector<double> gradient(table.columns);
  for (Index i = 0; i < table.rows(); ++i) {
    double error = -table.y[i];
    for (Index k = table.offsets[i]; k < table.offsets[i + 1]; ++k)
      error += double{table.values[k]} * w[table.indices[k]];
    for (Index k = table.offsets[i]; k < table.offsets[i + 1]; ++k)
      gradient[table.indices[k]] += error * table.values[k];
  }
  return gradient;
}

template <class Data>
std::vector<float> gradient_of(const Data& data, const std::vector<float>& w) {
  const auto result =
      MapReduceJob{WeightedGradient{}, VectorSum<float>{data.columns()}}.run(level(), data, Buffer{level(), w});
  return {result.value().begin(), result.value().end()};
}

enum class Misuse : std::uint8_t { none, key, state, width, pattern, dense };

struct Mixed {
  Misuse misuse;

  METAMR_HD void operator()(auto& team, const auto& row, const View<const double>& w) const {
    const auto x = cast<double>(row.x);
    const Index key = misuse == Misuse::key ? 3 : row.index % 3;
    const View<const double> scale = w.slice({0, w.size() - (misuse == Misuse::state ? 1 : 0)});
    team.emit(part<0>, key, x * x + x / scale);
    team.emit(part<0>, key, -abs(x));
    team.emit(part<1>, row.targets);
    team.emit(part<2>, team.sum(square(x)));
    if (misuse == Misuse::width) team.emit(part<1>, x);
    if (misuse == Misuse::pattern) team.emit(part<0>, key, Sparse<View<const double>>{nullptr, {}, w.size()});
    if (misuse == Misuse::dense) team.emit(part<0>, key, w);
  }
};

auto run_mixed(const SparseDataset<float>& data, Misuse misuse) {
  const Several reduce{KeyedSum<double>{3, data.columns()}, VectorSum<double>{2}, Max<double>{}};
  return MapReduceJob{Mixed{misuse}, reduce}.run(level(), data,
                                                 Buffer{level(), std::vector<double>(data.columns(), 4)});
}

}  // namespace

TEST_CASE("a shard beyond its budget streams, and every row is mapped once, in order") {
  const auto table = numbered_rows(3001, 9);
  const Extent mine = test::uneven_share(table.rows);
  const MapReduceJob job{Itinerary{}, test::Compose{}};
  const bool copies = GENERATE(false, true);
  const Index bytes = GENERATE(600, 9000);  // in the smaller one, targets and weights stay on the host too
  const test::Budget budget{bytes};
  {
    const auto data = copies ? copy_of(level(), table.arrays(mine)) : borrow(level(), table.arrays(mine));
    CHECK(data.streams() == (mine.count > 0));
    CHECK(budget.budget().held <= bytes * 7 / 8);
    CHECK(budget.budget().held >= (mine.count > 0 ? bytes * 3 / 4 : 0));
    for (int round = 0; round < 2; ++round) CHECK(job.run(level(), data).value() == test::compose_serially(table.rows));

    const auto in_tiles = [&](const auto& tile) {
      if (tile.records().streams()) throw Error{"a tile must be in the level's memory"};
      tile.emit(job.run(tile.level(), tile.records()).value());
    };
    for (const TileOptions& options : {TileOptions{}, {.rows = 7}, {.per_thread = true}}) {
      CHECK(MapReduceJob{Tiled{in_tiles, options}, test::Compose{}}.run(level(), data).value() ==
            test::compose_serially(table.rows));
    }
  }
  CHECK(budget.budget().held == 0);
}

TEST_CASE("a strided matrix streams from where it is, and a failure in mid-stream leaves the level usable") {
  const auto table = numbered_rows(2000, 7);
  Arrays<float> arrays = table.arrays(test::uneven_share(table.rows));
  arrays.x = arrays.x.slice_columns({0, 3});
  const test::Budget budget{1000};
  const auto data = borrow(level(), arrays);
  const auto fail_late = [](const auto& tile) {
    if (tile.records().first_position > 100) throw Error{"late"};
  };
  CHECK_THROWS_WITH((MapReduceJob{Tiled{fail_late}, Sum<int>{}}.run(level(), data)), test::contains("late"));
  CHECK(MapReduceJob{Itinerary{}, test::Compose{}}.run(level(), data).value() == test::compose_serially(table.rows));
  const test::Budget tiny{16};
  CHECK_THROWS_WITH(borrow(level(), arrays), test::contains("cannot hold two rows"));
}

TEST_CASE("loops, inner loops and mini-batches give the same on rows that stream") {
  const auto table = test::Table<float>::random(1500, 12);
  const MapReduceJob job{WeightedGradient{}, VectorSum<float>{table.columns}};
  const auto descend = [&](const Dataset<float>& data) {
    Buffer<float> w{level(), table.columns};
    iterate(level(), job, data, w, Descent{0.5}, {.rounds = 70, .tolerance = -1});
    const MiniBatches<float> batches{level(), data.records(level()), {.steps = 5}};
    iterate(level(), job, batches, w, Descent{0.5}, {.rounds = 7, .tolerance = -1});
    const auto inner = MapReduceJob{iterated(job, Descent{0.5}, {.rounds = 3}), job.reduce()}.run(level(), data, w);
    return std::vector<float>{inner.value().begin(), inner.value().end()};
  };
  const std::vector<float> resident = descend(table.spread());
  const test::Budget budget{12000};
  CHECK(test::relative_error(descend(table.spread()), resident) < 1e-5);
  CHECK(test::relative_error(descend(borrow(level(), table.arrays(test::uneven_share(table.rows)))), resident) < 1e-5);
}

TEST_CASE("a reduce that keeps order refuses a round-robin partition") {
  const auto table = numbered_rows(100, 2);
  const auto data = repartition(level(), table.spread(), {.kind = Partition::Kind::round_robin});
  const MapReduceJob job{Itinerary{}, test::Compose{}};
  if (level().ranks() > 1) CHECK_THROWS_WITH(job.run(level(), data), test::contains("round-robin"));
  CHECK(job.run(level(), repartition(level(), data, {})).value() == test::compose_serially(table.rows));
}

TEST_CASE("the gradient map takes sparse rows of any width, with the same bits each time") {
  const auto [columns, length] =
      GENERATE(std::pair{1, 1}, std::pair{13, 3}, std::pair{5000, 90}, std::pair{2'000'000, 8});
  const auto table = test::SparseTable<float>::random(1200, columns, length);
  const auto w = test::random_values<float>(columns, 5);
  const std::vector<double> expected = serial_gradient(table, w);
  const auto data = table.spread();
  const std::vector<float> gradient = gradient_of(data, w);
  CHECK(test::relative_error(gradient, expected) < 1e-6);
  CHECK((gradient == gradient_of(data, w)));

  if (columns > 5000) return;
  const test::Budget budget{length * 4000 + 4000};
  const auto streamed = table.spread();
  if (level().ranks() == 1) CHECK(streamed.streams());
  CHECK(test::relative_error(gradient_of(streamed, w), expected) < 1e-6);
}

TEST_CASE("sparse rows go to keys, beside dense rows and scalars") {
  const Index columns = GENERATE(2, 300, 100000);
  const auto table = test::SparseTable<float>::random(700, columns, 6, 2);
  std::vector<double> cells(3 * columns);
  std::vector<double> targets(2);
  double longest = 0;
  for (Index i = 0; i < table.rows(); ++i) {
    double length = 0;
    for (Index k = table.offsets[i]; k < table.offsets[i + 1]; ++k) {
      const double x = table.values[k];
      cells[i % 3 * columns + table.indices[k]] += x * x + x / 4 - std::abs(x);
      length += x * x;
    }
    longest = std::max(longest, length);
    for (const Index t : {0, 1}) targets[t] += table.y[2 * i + t];
  }
  const auto result = run_mixed(table.spread(), Misuse::none);
  CHECK(test::relative_error(View{result[part<0>].data(), 3 * columns}, cells) < 1e-12);
  CHECK(test::relative_error(result[part<1>], targets) < 1e-12);
  CHECK(std::abs(result[part<2>] / longest - 1) < 1e-12);
}

TEST_CASE("a map that misuses sparse rows is an error") {
  const auto data = test::SparseTable<float>::random(50, 5000, 4, 2).spread();
  CHECK_THROWS_WITH(run_mixed(data, Misuse::key), test::contains("key outside"));
  CHECK_THROWS_WITH(run_mixed(data, Misuse::state), test::contains("different lengths"));
  CHECK_THROWS_WITH(run_mixed(data, Misuse::width), test::contains("width"));
  CHECK_THROWS_WITH(run_mixed(data, Misuse::pattern), test::contains("no expression of its record"));
  CHECK_THROWS_WITH(run_mixed(data, Misuse::dense), test::contains("emit a sparse one"));
}

TEST_CASE("sparse rows that take several passes and blocks", "[.large]") {
  const auto table = test::SparseTable<float>::random(600000, 3'000'000, 30);
  const auto w = test::random_values<float>(table.columns, 5);
  const std::vector<double> expected = serial_gradient(table, w);
  CHECK(test::relative_error(gradient_of(table.spread(), w), expected) < 1e-6);
  const test::Budget budget{Index{24} << 20};
  const auto streamed = table.spread();
  CHECK(streamed.streams() == (streamed.local_rows() > 0));
  CHECK(test::relative_error(gradient_of(streamed, w), expected) < 1e-6);
}
