// Mistakes in a job that only show when it runs. Those that do not compile are in compile_fail.

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "metamr/core/collectives.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/per_record.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;

namespace mistakes {

struct Idle {
  void operator()(const auto& /*tile*/, const auto& /*state*/) const {}
};

struct Settled {
  Progress operator()(const auto& /*total*/, const auto& /*state*/, const Round& /*round*/) const {
    return {.change = 0};
  }
};

/// The state after a loop that leaves it alone.
template <class T>
std::vector<T> loop_from(const std::vector<T>& start) {
  Buffer<T> state{level(), start};
  iterate(level(), MapReduceJob{Tiled{Idle{}}, Sum<int>{}}, indices(level(), 5), state, OnHost{Settled{}});
  return state.to_vector();
}

bool is_last_rank() { return level().rank() == level().ranks() - 1; }

struct Padded {
  char flag;
  double value;
};

TEST_CASE("a state that starts differently on one rank is an error on all", "[mistakes]") {
  const std::vector<double> alike{1, 2, 3};
  if (level().ranks() > 1) {
    const std::string blame = "rank " + std::to_string(level().ranks() - 1) + ": a loop's state must start alike";
    std::vector<double> start = alike;
    if (is_last_rank()) start[1] = 2.01;
    CHECK_THROWS_WITH(loop_from(start), test::contains(blame) && test::contains("element 1 "));
    if (is_last_rank()) start = {1, 2};
    CHECK_THROWS_WITH(loop_from(start), test::contains(blame) && test::contains("16 bytes"));
  }
  CHECK(loop_from(alike) == alike);
}

TEST_CASE("a start may differ by rounding only between a CPU and a GPU", "[mistakes]") {
  const std::vector<double> start{level().rank() == 0 ? 1 : 1 + 1e-15};
  const std::vector<Space> spaces = all_gather(level(), level().space());
  if (level().ranks() > 1 && std::ranges::count(spaces, spaces[0]) == level().ranks()) {
    CHECK_THROWS_AS(loop_from(start), RankError);
  } else {
    CHECK(loop_from(start)[0] == 1);
  }
}

TEST_CASE("padding is no part of a start", "[mistakes]") {
  std::vector<Padded> start(2);
  std::memset(start.data(), level().rank(), 2 * sizeof(Padded));
  for (Padded& cell : start) {
    cell.flag = 1;
    cell.value = 2;
  }
  CHECK(loop_from(start)[1].value == 2);
}

/// Writes both of a row's values, which would lie out of bounds if they were smaller.
template <class U>
struct Note {
  METAMR_HD int operator()(const Row<double>& row) const {
    row.template state<U>()[0] = row.template state<U>()[1] = U{1};
    return 1;
  }
};

struct TeamNote {
  METAMR_HD void operator()(auto& team, const auto& row) const {
    team.once([&] { *row.template state<double>() = row.y; });
  }
};

struct Label {
  int value;
};

struct Score {
  float value;
};

TEST_CASE("a row's state is given only as the type that is attached", "[mistakes]") {
  const auto data = test::Table<double>::random(40, 3).spread();
  const Rows<double>& rows = data.records(level());
  const MapReduceJob as_doubles{Note<double>{}, Sum<int>{}};
  CHECK_THROWS_WITH(as_doubles.run(level(), rows), test::contains("no PerRecord is attached"));
  CHECK_THROWS_WITH((MapReduceJob{TeamNote{}, Sum<int>{}}.run(level(), rows)), test::contains("no PerRecord"));

  PerRecord<float> smaller{level(), rows.size(), 2};
  CHECK_THROWS_WITH(as_doubles.run(level(), smaller.attach(rows)), test::contains("another type"));
  CHECK(smaller.values().to_vector() == std::vector<float>(2 * rows.size()));
  PerRecord<Index> as_large{level(), rows.size(), 2};
  CHECK_THROWS_WITH(as_doubles.run(level(), as_large.attach(rows)), test::contains("another type"));
  PerRecord<Label> labels{level(), rows.size(), 2};
  CHECK(MapReduceJob{Note<Label>{}, Sum<int>{}}.run(level(), labels.attach(rows)).value() == 40);
  CHECK_THROWS_WITH((MapReduceJob{Note<Score>{}, Sum<int>{}}.run(level(), labels.attach(rows))),
                    test::contains("another type"));

  PerRecord<double> right{level(), rows.size(), 2};
  CHECK_THROWS_WITH((MapReduceJob{Note<float>{}, Sum<int>{}}.run(level(), right.attach(rows))),
                    test::contains("another type"));
  CHECK(as_doubles.run(level(), right.attach(rows)).value() == 40);
  CHECK(right.values().to_vector() == std::vector<double>(2 * rows.size(), 1));

  PerRecord<double> too_long{level(), rows.size() + 1};
  CHECK_THROWS_WITH(too_long.attach(rows), test::contains("as many consecutive rows"));
  CHECK_THROWS_WITH((PerRecord<double>{level(), rows.size(), 0}), test::contains("at least one value"));
}

TEST_CASE("a matrix is assigned whole, and a buffer in part", "[mistakes]") {
  MatrixBuffer<int> matrix{level(), 2, 2};
  matrix.assign(std::vector{1, 2, 3, 4});
  CHECK_THROWS_WITH(matrix.assign(std::vector{5, 6, 7}), test::contains("3 values are not 2 x 2"));
  CHECK_THROWS_WITH(matrix.assign(std::vector{5, 6, 7, 8, 9}), test::contains("5 values are not 2 x 2"));
  matrix.storage().assign(std::vector{0});
  CHECK(matrix.to_vector() == std::vector{0, 2, 3, 4});
}

#ifdef METAMR_TEST_ON_GPU

struct First {
  METAMR_HD double operator()(Index /*record*/, View<const double> state) const { return state[0]; }
};

TEST_CASE("a view of host memory is no state for a GPU", "[mistakes][gpu]") {
  const MapReduceJob job{First{}, Sum<double>{}};
  const std::vector<double> host{2};
  CHECK_THROWS_WITH(job.run(level(), indices(level(), 3), View{host.data(), 1}), test::contains("GPU cannot read"));
  CHECK(job.run(level(), indices(level(), 3), Buffer{level(), host}).value() == 6);
}

#else

// It makes no collective call, as ranks on a GPU do not run it.
TEST_CASE("an exception from a value map reaches the caller", "[mistakes]") {
  const auto map = [](Index i) { return i == 70 ? throw std::out_of_range{"seventy"} : 1.0; };
  CHECK_THROWS_AS((MapReduceJob{map, Sum<double>{}}.run(level().local(), Indices{{0, 100}})), std::out_of_range);
}

TEST_CASE("an emit that does not fit gives the reduce's numbers", "[mistakes]") {
  const HostLevel leaf = level().local();
  const auto table = test::Table<double>::random(10, 3);
  const auto data = borrow(leaf, table.arrays({0, 10}));
  const auto to_key = [](Index i) { return Tuple{1, KeyValue<int>{i, 1}}; };
  CHECK_THROWS_WITH((MapReduceJob{to_key, Several{Sum<int>{}, KeyedSum<int>{9}}}.run(leaf, Indices{{0, 10}})),
                    test::contains("key outside") && test::contains("parts have 1 key of width 1, 9 keys of width 1"));
  const auto features = [](const Row<double>& row) { return row.x; };
  CHECK_THROWS_WITH((MapReduceJob{features, VectorSum<double>{4}}.run(leaf, data)),
                    test::contains("The reduce has 1 key of width 4; the rows have width 3"));
  const auto two_cells = [&](const auto& tile) { tile.emit(View{table.x.data(), 2}); };
  CHECK_THROWS_WITH((MapReduceJob{Tiled{two_cells}, KeyedSum<double>{3, 4}}.run(leaf, data)),
                    test::contains("emitted 2 cells") && test::contains("3 x 4"));
}

#endif

}  // namespace mistakes
