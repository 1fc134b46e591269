#include "metamr/iterate/lbfgs.hpp"

#include "checkpoints/folder.hpp"
#include "support/typed_level.hpp"

namespace test::lbfgs {

using namespace metamr;

/// Least squares for each target.
struct SquaredErrors {
  METAMR_HD void operator()(auto& team, const auto& row, MatrixView<const double> w) const {
    for (Index t = 0; t < w.rows(); ++t) {
      const double error = team.sum(row.x * w[t]) - row.targets[t];
      team.emit(Part<0>{}, error * error / 2);
      team.emit(Part<1>{}, t, error * row.x);
    }
  }
};

/// Least at the mean of 0, 1, 2 and so on, where it is negative.
struct Parabola {
  METAMR_HD Tuple<double, double> operator()(Index i, View<const float> w) const {
    const double x = w[0];
    return Tuple<double, double>{x * x / 2 - static_cast<double>(i) * x, x - static_cast<double>(i)};
  }
};

constexpr Index columns = 6;
constexpr Index targets = 2;
const std::vector<double> truth = random_values<double>(targets * columns, 3);
const MapReduceJob squared_errors{SquaredErrors{}, Several{Sum<double>{}, KeyedSum<double>{targets, columns}}};

/// Each row comes twice, with opposite noise, so that the truth is the optimum and its mean loss is noise².
Dataset<double> rows_with(double noise) {
  constexpr Index rows = 200;
  Table<double> table{2 * rows, columns, random_values<double>(2 * rows * columns, 1), {}};
  for (Index i = 0; i < table.rows; ++i) {
    for (Index j = 0; j < columns; ++j)
      table.at(i, j) = i < rows ? table.at(i, j) * static_cast<double>(1 + j) : table.at(i - rows, j);
    for (Index t = 0; t < targets; ++t) {
      table.y.push_back(i < rows ? noise : -noise);
      for (Index j = 0; j < columns; ++j) table.y.back() += table.at(i, j) * truth[t * columns + j];
    }
  }
  return table.spread();
}

LbfgsState<MatrixBuffer<double>> zeros() { return {level(), MatrixBuffer<double>{level(), targets, columns}}; }

TEST_CASE("L-BFGS finds a matrix of weights under each policy", "[lbfgs]") {
  const auto data = rows_with(0.5);
  const Slowdown last_is_slow = [](int rank, Index /*round*/) { return rank + 1 == cluster().ranks() ? 3 : 1; };
  for (const Sync& sync : {Sync{Bsp{}}, Sync{Fsp{.interval = 1e-9, .block_rows = 40}}, Sync{Async{}}}) {
    CAPTURE(sync.index());
    auto w = zeros();
    const Report report = iterate(level(), squared_errors, data, w, Lbfgs{},
                                  {.tolerance = 1e-13, .sync = sync, .slowdown = last_is_slow});
    CHECK(report.converged());
    CHECK_THAT(report.objective, WithinRel(0.25, 1e-11));
    CHECK(relative_error(w.best(), truth) < 1e-5);
    if (std::holds_alternative<Fsp>(sync))
      CHECK(report.ranks.back().records < report.rounds * uneven_share(400, cluster().ranks() - 1).count);
  }
}

TEST_CASE("in whole rounds, L-BFGS sends no more under Fsp and Async than under Bsp", "[lbfgs]") {
  if (level().space() != Space::host || !level().is_uniform()) return;
  constexpr Index width = 1500;
  const auto data = Table<double>::random(12, width).spread();
  const MapReduceJob wide{SquaredErrors{}, Several{Sum<double>{}, KeyedSum<double>{1, width}}};
  const auto fit = [&](const Sync& sync) {
    LbfgsState w{level(), MatrixBuffer<double>{level(), 1, width}};
    const Report report = iterate(level(), wide, data, w, Lbfgs{}, {.rounds = 6, .sync = sync});
    return std::pair{w.best(), report.ranks.front().bytes_sent};
  };
  const auto [weights, bytes] = fit(Bsp{});
  for (const Sync& sync : {Sync{Fsp{.interval = 1e6}}, Sync{Async{.max_delay = 0}}}) {
    const auto [other_weights, other_bytes] = fit(sync);
    CHECK(relative_error(other_weights, weights) < 1e-9);
    CHECK(other_bytes <= bytes + bytes / 4);
  }
}

TEST_CASE("L-BFGS converges where the objective falls to nothing, and a preconditioner shortens the way", "[lbfgs]") {
  const auto data = rows_with(0);
  auto plain = zeros();
  const Report report = iterate(level(), squared_errors, data, plain, Lbfgs{}, {.tolerance = 1e-10});
  CHECK(report.converged());
  CHECK(relative_error(plain.best(), truth) < 1e-9);

  std::vector<double> inverses(targets * columns);
  for (Index i = 0; i < targets * columns; ++i) inverses[i] = 3 / std::pow(1 + i % columns, 2);
  const Buffer<double> diagonal{level(), inverses};
  auto scaled = zeros();
  const Lbfgs update{MeanLoss{}, DiagonalPreconditioner{diagonal.view()}};
  CHECK(iterate(level(), squared_errors, data, scaled, update, {.tolerance = 1e-10}).rounds < report.rounds);
  CHECK(relative_error(scaled.best(), truth) < 1e-9);
}

TEST_CASE("L-BFGS stalls once it would not converge within its horizon", "[lbfgs]") {
  const auto data = rows_with(0.5);
  const auto search = [&](double horizon) {
    auto w = zeros();
    return iterate(level(), squared_errors, data, w, Lbfgs<>{.horizon = horizon}, {.tolerance = 1e-10});
  };
  const Report hasty = search(5);
  CHECK((hasty.reason == StopReason::stalled && hasty.change < unsettled && hasty.rounds < search(0).rounds));
}

TEST_CASE("L-BFGS takes a float vector, a penalty and a negative objective, and refuses sums that do not fit",
          "[lbfgs]") {
  const MapReduceJob job{Parabola{}, Several{Sum<double>{}, Sum<double>{}}};
  const Indices numbers{uneven_share(13)};
  for (const Index unpenalised : {0, 1}) {
    LbfgsState w{level(), Buffer<float>{level(), 1}};
    const Report report = iterate(level(), job, numbers, w, Lbfgs{MeanLoss{.l2 = 2, .unpenalised = unpenalised}});
    CHECK(report.converged());
    CHECK_THAT(w.best()[0], WithinRel(unpenalised == 1 ? 6.0 : 2.0, 1e-6));
    CHECK_THAT(report.objective, WithinRel(unpenalised == 1 ? -18.0 : -6.0, 1e-6));
  }
  LbfgsState two{level(), Buffer{level(), std::vector<float>{3, 4}}};
  CHECK(two.best() == std::vector<double>{3, 4});
  CHECK_THROWS_WITH(iterate(level(), job, numbers, two, Lbfgs{}), contains("sums 2 numbers, not a loss and 2 slopes"));
}

TEST_CASE("a resumed L-BFGS search has the bits of an unbroken one", "[lbfgs]") {
  const auto data = rows_with(0);
  auto whole = zeros();
  const Report unbroken = iterate(level(), squared_errors, data, whole, Lbfgs{}, {.tolerance = 1e-10});
  const Folder folder;
  for (const Index rounds : {3, 14, 1000}) {
    auto w = zeros();
    Checkpoint checkpoint{level(), folder.resuming(), {}, Fingerprint{}};
    const Report report =
        iterate(level(), squared_errors, data, w, Lbfgs{}, {.rounds = rounds, .tolerance = 1e-10}, checkpoint);
    CHECK(report.rounds == std::min(rounds, unbroken.rounds));
    CHECK(report.resumed_rounds == (rounds == 3 ? 0 : rounds == 14 ? 3 : 14));
    CHECK((w.best() == whole.best()) == (rounds == 1000));
  }
}

}  // namespace test::lbfgs
