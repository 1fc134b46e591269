#include <algorithm>
#include <stdexcept>

#include "support/affine.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;

namespace {

/// Composes a table of maps as a whole, and throws on a poisoned one.
struct ComposeTables {
  using value_type = test::Affine;
  static constexpr Traits traits{};

  Index width;

  Shape shape() const { return {1, width}; }
  void identity(MatrixView<test::Affine> table) const { std::fill_n(table.data(), width, test::Affine{1, 0}); }

  void join(MatrixView<test::Affine> left, MatrixView<const test::Affine> right) const {
    if (right[0][0].a == 0) throw std::domain_error{"a poisoned table"};
    for (Index j = 0; j < width; ++j) left[0][j] = test::Compose{}(left[0][j], right[0][j]);
  }
};

struct Append {
  test::Affine* cells;
  test::Affine f;

  METAMR_HD void operator()(Index j) const { cells[j] = test::Compose{}(cells[j], f); }
};

const MapReduceJob compose{test::AffineOfIndex{}, test::Compose{}};

auto compose_tables(Index count, Index width, Index poisoned = -1) {
  const auto map = [&](const auto& tile) {
    test::Affine f = compose.run(tile.level(), tile.records()).value();
    if (tile.records().extent.end() == poisoned) f.a = 0;
    for_each(tile.level(), width, Append{tile.totals().matrix().data(), f});
  };
  return MapReduceJob{Tiled{map, {.rows = 100, .per_thread = true}}, ComposeTables{width}}.run(level(),
                                                                                               indices(level(), count));
}

}  // namespace

TEST_CASE("tiles cover the records in order, however they are cut") {
  for (const TileOptions& options :
       {TileOptions{}, {.rows = 97}, {.per_thread = true}, {.rows = 10, .per_thread = true}}) {
    const auto map = [](const auto& tile, Index factor) {
      tile.emit(part<0>, compose.run(tile.level(), tile.records()).value());
      tile.emit(part<1>, tile.records().size());
      tile.emit(part<2>, factor * tile.records().size());
    };
    const MapReduceJob job{Tiled{map, options}, Several{test::Compose{}, Max<Index>{}, Sum<Index>{}}};
    const auto result = job.run(level(), indices(level(), 1001), Index{3});
    CHECK(result[part<0>] == test::compose_serially(1001));
    CHECK(result[part<2>] == 3003);
    if (options.rows > 0) CHECK(result[part<1>] == options.rows);
  }
}

TEST_CASE("a job can be the map of another") {
  const MapReduceJob outer{MapReduceJob{compose, test::Compose{}}, test::Compose{}};
  CHECK(outer.run(level(), indices(level(), 5000)).value() == test::compose_serially(5000));
  CHECK(outer.run(level(), indices(level(), 2)).value() == test::compose_serially(2));
}

TEST_CASE("a reduce of whole tables keeps their order, small or large") {
  for (const Index width : {2, 5000}) {
    const auto result = compose_tables(777, width);
    CHECK(result.value()[0][0] == test::compose_serially(777));
    CHECK(result.value()[0][width - 1] == test::compose_serially(777));
  }
}

TEST_CASE("a join that throws fails all ranks") {
  if (level().ranks() == 1) return;
  for (const Index width : {2, 5000})
    CHECK_THROWS_WITH(compose_tables(777, width, 777), test::contains("a poisoned table"));
}

TEST_CASE("a tile that throws on one thread of one rank fails all") {
  const auto map = [](const auto& tile) {
    if (tile.records().extent.end() == 100) throw std::range_error{"the last tile"};
  };
  const MapReduceJob job{Tiled{map, {.per_thread = true}}, Sum<int>{}};
  CHECK_THROWS_WITH(job.run(level(), indices(level(), 100)),
                    "rank " + std::to_string(level().ranks() - 1) + ": the last tile");
}

TEST_CASE("runs that a map finishes early are joined like the rest") {
  constexpr Index width = 200000;
  const std::vector<Extent> runs{{150001, 49999}, {3, 100}, {1000, 140000}};
  for (const int first_told : {0, 1, 3}) {
    const auto map = [&](const auto& tile) {
      const test::Affine f = compose.run(tile.level(), tile.records()).value();
      test::Affine* const cells = tile.totals().matrix(part<1>).data();
      for (Index i = 0; i < 3; ++i) {
        for_each(tile.level(), runs[i].count, Append{cells + runs[i].first, f});
        if (i >= first_told || tile.records().extent.first == 0) tile.finish(i);
      }
      for (const Extent rest : {Extent{0, 3}, Extent{103, 897}, Extent{141000, 9001}}) {
        for_each(tile.level(), rest.count, Append{cells + rest.first, f});
      }
      tile.emit(part<0>, tile.records().size());
    };
    const Tiled tiled{map, {.rows = 40, .per_thread = true, .early_runs = runs}};
    const auto result = MapReduceJob{tiled, Several{Sum<Index>{}, Vector<test::Compose>{width}}}.run(
        level(), Indices{test::uneven_share(300)});
    CHECK(result.records() == 300);
    CHECK(result[part<0>] == 300);
    CHECK(std::count(result[part<1>].begin(), result[part<1>].end(), test::compose_serially(300)) == width);
  }
}

TEST_CASE("early runs that overlap are an error") {
  if (level().ranks() == 1) return;
  const Tiled tiled{[](const auto& /*tile*/) {}, {.early_runs = {{0, 5}, {4, 2}}}};
  CHECK_THROWS_WITH((MapReduceJob{tiled, VectorSum<float>{9}}.run(level(), indices(level(), 9))),
                    test::contains("overlaps another"));
}
