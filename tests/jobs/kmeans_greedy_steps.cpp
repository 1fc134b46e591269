#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/kmeans/greedy_steps.hpp"
#include "metamr/core/random.hpp"
#include "support/catch.hpp"

namespace test {
namespace {

using namespace metamr;

/// The squared distances between random points of a square.
std::vector<double> random_table(Index rows) {
  std::vector<double> table;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < rows; ++j) {
      table.push_back(std::pow(random_uniform(1, i) - random_uniform(1, j), 2) +
                      std::pow(random_uniform(2, i) - random_uniform(2, j), 2));
    }
  }
  return table;
}

double cost_with(View<const double> squares, const kmeans::Field& field) {
  double cost = 0;
  for (Index i = 0; i < squares.size(); ++i) cost += field.weights[i] * std::min(squares[i], field.before[i]);
  return cost;
}

TEST_CASE("with trials enough to draw every row, each greedy step lowers the cost most", "[cpu]") {
  const Index rows = GENERATE(7, 16, 17, 150);
  const std::vector<double> cells = random_table(rows);
  const MatrixView<const double> table{cells.data(), rows, rows};
  kmeans::Field field{{}, std::vector<double>(rows, HUGE_VAL)};
  for (Index i = 0; i < rows; ++i) field.weights.push_back(static_cast<double>(i % 3));

  const std::vector<Index> chosen = kmeans::one_by_one(table, field, rows, 20'000, 5);
  CHECK(std::ssize(chosen) == rows - divide_up(rows, 3));
  for (const Index row : chosen) {
    CAPTURE(rows, row);
    REQUIRE(field.weights[row] * field.before[row] > 0);
    const double cost = cost_with(table[row], field);
    double least = cost;
    for (Index rival = 0; row != chosen.front() && rival < rows; ++rival) {
      if (field.weights[rival] > 0) least = std::min(least, cost_with(table[rival], field));
    }
    CHECK(cost <= least + 1e-10);
    for (Index i = 0; i < rows; ++i) field.before[i] = std::min(field.before[i], table[row][i]);
  }
}

}  // namespace
}  // namespace test
