#include <cmath>
#include <set>

#include "support/affine.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;

namespace {

struct RowGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    const auto error = team.sum(row.x * w) - row.y;
    team.emit(error * row.x);
  }
};

template <class T>
std::vector<long double> gradient_by_hand(const test::Table<T>& table, Extent columns, const std::vector<T>& w) {
  std::vector<long double> gradient(columns.count);
  for (Index i = 0; i < table.rows; ++i) {
    long double error = -table.y[i];
    for (Index j = 0; j < columns.count; ++j) error += table.at(i, columns.first + j) * w[j];
    for (Index j = 0; j < columns.count; ++j) gradient[j] += error * table.at(i, columns.first + j);
  }
  return gradient;
}

/// On some columns of a table, so that rows may be strided and unaligned.
template <class T>
double gradient_error(Index rows, Index width, Extent columns) {
  const auto table = test::Table<T>::random(rows, width);
  const Dataset<T> data = table.spread();
  Rows<T> part = data.records(level());
  part.x = part.x.slice_columns(columns);
  const std::vector<T> w = test::random_values<T>(columns.count, 3);
  const auto result = MapReduceJob{RowGradient{}, VectorSum<T>{columns.count}}.run(level(), part, Buffer{level(), w});
  return test::relative_error(result.value(), gradient_by_hand(table, columns, w));
}

struct WidenedDot {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& w) const {
    team.emit(team.sum(cast<double>(row.x) * w));
  }
};

struct OuterProduct {
  METAMR_HD void operator()(auto& team, const auto& row) const {
    for (Index j = 0; j < row.x.size(); ++j) team.emit(j, row.x[j] * row.x);
  }
};

struct RowToKey {
  METAMR_HD void operator()(auto& team, const auto& row, Index keys) const { team.emit(row.index % keys, row.x); }
};

struct Softmax {
  METAMR_HD void operator()(auto& team, const auto& row, View<float> log_sums) const {
    const auto shifted = row.x - team.max(row.x);
    const auto total = team.sum(exp(shifted));
    team.emit(part<0>, exp(shifted) / total);
    team.emit(part<1>, each([](float x) { return x > 0 ? x : -2 * x; }, row.x));
    team.emit(part<2>, team.min(abs(row.x) + 1));
    team.once([&] { log_sums[row.position] += std::log(total); });
  }
};

struct InOrder {
  METAMR_HD void operator()(auto& team, const auto& row) const {
    const test::Affine f = test::AffineOfIndex{}(row.index);
    team.emit(part<0>, f);
    team.emit(part<1>, row.index % 3, f);
  }
};

}  // namespace

TEMPLATE_TEST_CASE("a gradient is right at every width", "", float, double) {
  const double tolerance = sizeof(TestType) == 4 ? 1e-6 : 1e-14;
  for (const Index width : {1, 2, 7, 8, 9, 32, 90, 255, 256, 257, 500, 2048, 5000, 8193, 50000, 70001}) {
    CAPTURE(width);
    CHECK(gradient_error<TestType>(400000 / width + 3, width, {0, width}) < tolerance);
  }
  for (const Extent columns : {Extent{1, 32}, Extent{2, 30}, Extent{4, 31}, Extent{3, 600}, Extent{2, 600}}) {
    CAPTURE(columns.first, columns.count);
    CHECK(gradient_error<TestType>(501, 640, columns) < tolerance);
  }
  CHECK(gradient_error<TestType>(1, 3, {0, 3}) < tolerance);
}

TEST_CASE("a sum of floats that are cast to double keeps a double's digits at every width") {
  for (const Index width : {1, 2, 3, 4, 6, 8, 15, 16, 23, 31, 32, 47, 300, 2111, 4500}) {
    CAPTURE(width);
    const auto table = test::Table<float>::random(7, width);
    const std::vector<double> w = test::random_values<double>(width, 3);
    long double expected = 0;
    double magnitude = 0;
    for (Index i = 0; i < table.rows * width; ++i) {
      expected += static_cast<long double>(table.x[i]) * w[i % width];
      magnitude += std::abs(table.x[i] * w[i % width]);
    }
    const double sum =
        MapReduceJob{WidenedDot{}, Sum<double>{}}.run(level(), table.spread(), Buffer{level(), w}).value();
    CHECK(std::abs(sum - expected) < 1e-15 * magnitude);
  }
}

TEST_CASE("a 128 x 128 accumulator sized at run time equals the serial sum") {
  const auto table = test::Table<double>::random(300, 128);
  const auto result = MapReduceJob{OuterProduct{}, KeyedSum<double>{128, 128}}.run(level(), table.spread());
  std::vector<double> expected(Index{128} * 128);
  for (Index i = 0; i < table.rows; ++i) {
    for (Index cell = 0; cell < Index{128} * 128; ++cell)
      expected[cell] += table.at(i, cell / 128) * table.at(i, cell % 128);
  }
  CHECK(test::relative_error(View{result.value().data(), Index{128} * 128}, expected) < 1e-14);
}

TEST_CASE("keyed rows are right at every width") {
  for (const Index width : {1, 5, 90, 784, 9000, 70001}) {
    CAPTURE(width);
    const auto table = test::Table<float>::random(200000 / width + 20, width);
    const auto result = MapReduceJob{RowToKey{}, KeyedSum<float>{7, width}}.run(level(), table.spread(), Index{7});
    std::vector<double> expected(7 * width);
    for (Index i = 0; i < table.rows * width; ++i) expected[i / width % 7 * width + i % width] += table.x[i];
    CHECK(test::relative_error(View{result.value().data(), 7 * width}, expected) < 1e-6);
  }
}

TEST_CASE("floats under one key give one bit pattern in 200 runs") {
  const Dataset<float> data = test::Table<float>::random(100000, 1).spread();
  const MapReduceJob job{RowToKey{}, KeyedSum<float>{4}};
  std::set<float> sums;
  for (int run = 0; run < 200; ++run) {
    const auto result = job.run(level(), data, Index{1});
    sums.insert(result.value()[0][0]);
  }
  CHECK(sums.size() == 1);
  CHECK(test::same_on_all_ranks(*sums.begin()));
}

TEST_CASE("element-wise functions, several reduces and a side effect work in one pass") {
  for (const Index width : {3, 37, 1000}) {
    CAPTURE(width);
    const auto table = test::Table<float>::random(211, width);
    const Dataset<float> data = table.spread();
    Buffer<float> log_sums{level(), data.local_rows()};
    const Several reduces{VectorSum<double>{width}, Vector<Max<float>>{width}, Sum<double>{}};
    const auto result = MapReduceJob{Softmax{}, reduces}.run(level(), data, log_sums.view());

    std::vector<double> shares(width);
    std::vector<double> peaks(width);
    std::vector<double> logs;
    double least = 0;
    for (Index i = 0; i < table.rows; ++i) {
      const float* const x = &table.x[i * width];
      const double top = *std::max_element(x, x + width);
      double total = 0;
      double nearest = INFINITY;
      for (Index j = 0; j < width; ++j) total += std::exp(x[j] - top);
      for (Index j = 0; j < width; ++j) {
        shares[j] += std::exp(x[j] - top) / total;
        peaks[j] = std::max<double>(peaks[j], x[j] > 0 ? x[j] : -2 * x[j]);
        nearest = std::min<double>(nearest, std::abs(x[j]) + 1);
      }
      least += nearest;
      logs.push_back(std::log(total));
    }
    CHECK(test::relative_error(result[part<0>], shares) < 1e-6);
    CHECK(test::relative_error(result[part<1>], peaks) == 0);
    CHECK_THAT(result[part<2>], test::WithinRel(least, 1e-12));
    CHECK(test::relative_error(log_sums.to_vector(),
                               View{logs.data(), table.rows}.slice(test::uneven_share(table.rows))) < 1e-6);
  }
}

TEST_CASE("teams keep the order of a reduce that does not commute") {
  for (const Index width : {1, 40, 300}) {
    const Index rows = 300000 / width;
    const MapReduceJob job{InOrder{}, Several{test::Compose{}, Keyed<test::Compose>{3}}};
    const auto result = job.run(level(), test::Table<float>::random(rows, width).spread());
    CHECK(result[part<0>] == test::compose_serially(rows));
    for (Index key = 0; key < 3; ++key) CHECK(result[part<1>][key][0] == test::compose_serially(rows, key, 3));
  }
}

TEST_CASE("misuse in a map is an error on every rank, and the level stays usable") {
  const Dataset<float> data = test::Table<float>::random(50, 4).spread();
  const Buffer<float> w{level(), 4};
  const MapReduceJob keyed{RowToKey{}, KeyedSum<float>{49, 4}};
  CHECK_THROWS_WITH(keyed.run(level(), data, Index{50}), test::contains("key outside"));
  CHECK_THROWS_WITH((MapReduceJob{RowGradient{}, VectorSum<float>{5}}.run(level(), data, w)), test::contains("width"));
  CHECK_THROWS_WITH((MapReduceJob{RowGradient{}, VectorSum<float>{4}}.run(level(), data, Buffer<float>{level(), 3})),
                    test::contains("different lengths"));
  CHECK_THROWS_WITH((MapReduceJob{RowGradient{}, VectorSum<float>{-1}}.run(level(), data, w)),
                    test::contains("-1 columns"));
  CHECK(keyed.run(level(), data, Index{49}).records() == 50);
}
