#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <vector>

#include "checkpoints/folder.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/per_record.hpp"
#include "support/budget.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;

namespace {

MatrixBuffer<float> matrix_of(const std::vector<float>& values, Index rows) {
  MatrixBuffer<float> matrix{level(), rows, std::ssize(values) / rows};
  matrix.storage().assign(values);
  return matrix;
}

struct SoftmaxGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    const auto top = team.max(scores);
    const auto e = exp(scores - top);
    const auto sum = team.sum(e);
    team.emit(row.weight * (e / sum - one_hot(row.y)));
    team.emit(part<0>, row.weight * (top + std::log(sum) - team.sum(one_hot(row.y) * scores)));
  }
};

auto softmax_job(Index k, Index d) {
  return MapReduceJob{Scored{Dots{}, SoftmaxGradient{}},
                      Several{Sum<double>{}, WeightedRows<float>{k, d}, WeightSums<float>{k}}};
}

test::Table<float> classes(Index rows, Index k, Index d) {
  auto table = test::Table<float>::random(rows, d);
  for (Index i = 0; i < rows; ++i) {
    table.y[i] = static_cast<float>(i % k);
    table.at(i, i % k % d) += 1;
    table.weights.push_back(i % 3 == 0 ? 2 : 0.5);
  }
  return table;
}

/// Full-batch descent in double. The state is w and then the biases.
std::vector<double> descend_by_hand(const test::Table<float>& table, Index k, int rounds, double& loss) {
  const Index d = table.columns;
  std::vector<double> w(k * d + k);
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> next = w;
    loss = 0;
    for (Index i = 0; i < table.rows; ++i) {
      std::vector<double> e(w.begin() + k * d, w.end());
      double sum = 0;
      for (Index j = 0; j < k; ++j) {
        for (Index c = 0; c < d; ++c) e[j] += table.at(i, c) * w[j * d + c];
        sum += e[j] = std::exp(e[j]);
      }
      const double share = table.weight(i) / static_cast<double>(table.rows);
      loss -= share * std::log(e[i % k] / sum);
      for (Index j = 0; j < k; ++j) {
        const double step = share * (e[j] / sum - (j == i % k ? 1 : 0)) / 4;
        for (Index c = 0; c < d; ++c) next[j * d + c] -= step * table.at(i, c);
        next[k * d + j] -= step;
      }
    }
    w = next;
  }
  return w;
}

struct SoftmaxFit {
  std::vector<float> state;
  Report report;
};

SoftmaxFit descend(const Dataset<float>& data, Index k, Index d, const LoopOptions& options,
                   const CheckpointOptions& saves = {}) {
  MatrixBuffer<float> w{level(), k, d};
  Buffer<float> bias{level(), k};
  Checkpoint checkpoint{level(), data, saves};
  const Report report =
      iterate(level(), softmax_job(k, d), data, std::tie(w, bias), Descent{0.25}, options, checkpoint);
  std::vector<float> state = w.storage().to_vector();
  for (const float value : bias.to_vector()) state.push_back(value);
  return {state, report};
}

struct Nearest {
  Index* labels;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& distances) const {
    const Index nearest = team.argmin(distances);
    team.once([&] { labels[row.position] = nearest; });
    team.emit(nearest, 1);
    team.emit(part<1>, nearest, distances[nearest]);
    team.emit(part<2>, team.argmax(distances), 1);
    team.emit(part<3>, row.x);
  }
};

auto nearest_job(Index k, Index d, Index* labels) {
  return MapReduceJob{Scored{SquaredDistances{}, Nearest{labels}},
                      Several{WeightSums<float>{k}, Keyed<Max<float>>{k}, KeyedSum<Index>{k}, VectorSum<double>{d}}};
}

/// Moves each record's state to gram · state + scores, and emits it in two halves.
struct Remember {
  bool overwrites = false;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores, const auto& model) const {
    const auto own = team.state(row);
    team.emit(product(model[Part<1>{}], own));
    team.emit(scores);
    team.emit(0, 1);
    team.assign(own, team.weights());
    if (overwrites) team.assign(own, product(model[Part<1>{}], own));
  }
};

/// Leaves out the rows with a missing value, and gives the others equal weights.
struct SkipMissing {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores) const {
    if (!std::isnan(team.sum(row.x))) team.emit(scores * 0.0F + team.max(scores * 0.0F + 2.0F));
  }
};

}  // namespace

TEST_CASE("a row that emits nothing leaves the totals alone, whatever it holds") {
  using Sizes = std::pair<Index, Index>;
  const auto [k, d] = GENERATE(Sizes{3, 5}, Sizes{20, 9}, Sizes{4, 200}, Sizes{70, 6}, Sizes{2, 900}, Sizes{260, 17});
  auto table = test::Table<float>::random(101, d);
  std::vector<double> sums(k * d);
  for (Index i = 0; i < table.rows; ++i) {
    if (i % 10 == 0) table.at(i, i % d) = NAN;
    for (Index j = 0; i % 10 != 0 && j < k * d; ++j) sums[j] += 2 * table.at(i, j % d);
  }
  const Buffer<float> x{level(), table.x};
  const Rows<float> rows{.x = {x.data(), table.rows, d}, .y = {nullptr, table.rows, 0}};
  const MapReduceJob job{Scored{Dots{}, SkipMissing{}}, WeightedRows<float>{k, d}};
  const auto totals = job.run(level(), rows, matrix_of(test::random_values<float>(k * d, 3), k));
  for (double& sum : sums) sum *= level().ranks();
  CHECK(test::relative_error(View{totals.value().data(), k * d}, sums) < 2e-6);
}

TEST_CASE("softmax regression as a matrix map descends as a plain loop does, replayed or streamed") {
  const auto [k, d] = GENERATE(std::pair<Index, Index>{3, 5}, std::pair<Index, Index>{70, 6});
  const auto table = classes(401, k, d);
  double loss = 0;
  const std::vector<double> expected = descend_by_hand(table, k, 80, loss);
  const test::Budget budget{GENERATE(Index{1} << 30, Index{4000})};
  const SoftmaxFit fit = descend(table.spread(), k, d, {.rounds = 80});
  CHECK(test::relative_error(fit.state, expected) < 1e-5);
  CHECK_THAT(fit.report.objective, test::WithinRel(loss, 1e-6));
  CHECK(test::same_on_all_ranks(fit.state[1]));
}

TEST_CASE("a matrix map runs under Fsp, migration and Async") {
  const auto table = classes(2001, 3, 4);
  double loss = 0;
  const Dataset<float> data = table.spread();
  const std::vector<double> expected = descend_by_hand(table, 3, 30, loss);
  CHECK(test::relative_error(descend(data, 3, 4, {.rounds = 30, .migration = Migration{}}).state, expected) < 1e-5);
  for (const Sync& sync : {Sync{Fsp{}}, Sync{Async{}}}) {
    const std::vector<float> state = descend(data, 3, 4, {.rounds = 600, .sync = sync}).state;
    const auto w = matrix_of({state.begin(), state.begin() + 12}, 3);
    const Buffer<float> bias{level(), std::span{state}.subspan(12)};
    CHECK(softmax_job(3, 4).run(level(), data, std::tie(w, bias))[part<0>] / 2001 < loss);
  }
}

TEST_CASE("a matrix map's loop resumes from a checkpoint, and ends with the bits of an unbroken one") {
  const test::Folder folder;
  const Dataset<float> data = classes(401, 3, 5).spread();
  const SoftmaxFit unbroken = descend(data, 3, 5, {.rounds = 80});
  CHECK(descend(data, 3, 5, {.rounds = 7}, folder.resuming()).state != unbroken.state);
  const SoftmaxFit resumed = descend(data, 3, 5, {.rounds = 80}, folder.resuming());
  CHECK(resumed.report.resumed_rounds == 7);
  CHECK(resumed.report.objective == unbroken.report.objective);
  CHECK(resumed.state == unbroken.state);
}

TEST_CASE("a matrix map has outputs for each record, and side totals of any form") {
  const auto [k, d] =
      GENERATE(std::pair<Index, Index>{5, 3}, std::pair<Index, Index>{40, 50}, std::pair<Index, Index>{200, 3});
  const auto table = test::Table<float>::random(1001, d);
  std::vector<float> values = test::random_values<float>(k * d, 3);
  std::copy_n(values.begin(), d, values.begin() + d);  // a tie, which goes to the first
  const Dataset<float> data = table.spread();
  const Rows<float> rows = data.records(level());
  Buffer<Index> labels{level(), rows.size()};
  const auto totals = nearest_job(k, d, labels.data()).run(level(), rows, matrix_of(values, k));

  std::vector<Index> nearest;
  std::vector<double> counts(k), radii(k), farthest(k), sums(d);
  for (Index i = 0; i < table.rows; ++i) {
    std::vector<double> distances(k);
    for (Index j = 0; j < k * d; ++j) distances[j / d] += std::pow(table.at(i, j % d) - values[j], 2);
    const Index j = nearest.emplace_back(std::ranges::min_element(distances) - distances.begin());
    ++counts[j];
    radii[j] = std::max(radii[j], distances[j]);
    ++farthest[std::ranges::max_element(distances) - distances.begin()];
    for (Index c = 0; c < d; ++c) sums[c] += table.at(i, c);
  }
  const auto own = nearest.begin() + rows.shard_index;
  CHECK(labels.to_vector() == std::vector<Index>(own, own + rows.size()));
  CHECK(test::relative_error(totals[part<0>], counts) == 0);
  CHECK(test::relative_error(max(View{totals[part<1>].data(), k}, 0), radii) < 2e-6);
  CHECK(test::relative_error(View{totals[part<2>].data(), k}, farthest) == 0);
  CHECK(test::relative_error(totals[part<3>], sums) < 1e-12);
}

TEST_CASE("a matrix map reads, multiplies and assigns its record's state") {
  const Index k = GENERATE(3, 70);
  const auto table = test::Table<float>::random(201, 2);
  const std::vector<float> h = test::random_values<float>(k * 2, 3);
  const std::vector<float> gram = test::random_values<float>(k * k, 4);
  const std::tuple model{matrix_of(h, k), matrix_of(gram, k)};
  const Dataset<float> data = table.spread();
  const Rows<float> rows = data.records(level());
  PerRecord<float> states{level(), rows.size(), k};
  const auto job = [&](bool overwrites) {
    return MapReduceJob{Scored{Dots{}, Remember{overwrites}}, WeightSums<double>{k}};
  };
  job(false).run(level(), states.attach(rows), model);
  const auto totals = job(false).run(level(), states.attach(rows), model);

  std::vector<double> expected(table.rows * k), sums(k);
  for (Index i = 0; i < table.rows; ++i) {
    const auto first = [&](Index j) {
      return table.at(i, 0) * h[2 * j] + table.at(i, 1) * h[2 * j + 1] + (j == 0 ? 1 : 0);
    };
    for (Index j = 0; j < k; ++j) {
      double& cell = expected[i * k + j] = first(j);
      for (Index l = 0; l < k; ++l) cell += gram[j * k + l] * first(l);
      sums[j] += cell;
    }
  }
  CHECK(test::relative_error(states.values().to_vector(),
                             View{expected.data() + rows.shard_index * k, rows.size() * k}) < 2e-6);
  CHECK(test::relative_error(totals.value(), sums) < 2e-6);

  PerRecord<float> narrow{level(), rows.size(), k - 1};
  CHECK_THROWS_WITH(job(false).run(level(), narrow.attach(rows), model), test::contains("one value for each score"));
  CHECK_THROWS_WITH(job(false).run(level(), rows, model), test::contains("no PerRecord is attached"));
  CHECK_THROWS_WITH(job(true).run(level(), states.attach(rows), model), test::contains("the row that it multiplies"));
}

TEST_CASE("a matrix map's misuse is an error on every rank") {
  auto table = classes(101, 3, 4);
  const auto run = [&](Index k, Index d, Index model_columns, Index biases) {
    const std::tuple model{MatrixBuffer<float>{level(), 3, model_columns}, Buffer<float>{level(), biases}};
    softmax_job(k, d).run(level(), table.spread(), model);
  };
  CHECK_THROWS_WITH(run(3, 4, 5, 3), test::contains("matrix must be 3 × 4, not 3 × 5"));
  CHECK_THROWS_WITH(run(2, 4, 4, 3), test::contains("WeightedRows must be 3 × 4, not 2 × 4"));
  CHECK_THROWS_WITH(run(3, 4, 4, 4), test::contains("bias must be 1 × 3"));
  for (const float label : {3.0F, -1.0F, 0.5F, NAN}) {
    table.y.back() = label;
    CHECK_THROWS_WITH(run(3, 4, 4, 3), test::contains("one_hot"));
  }
  for (const Index targets : {0, 3}) {
    table.y.assign(table.rows * targets, 0);
    CHECK_THROWS_WITH(run(3, 4, 4, 3), test::contains("use row.targets"));
  }
}

TEST_CASE("a distance beyond the range of floats is an error") {
  const Index k = GENERATE(2, 100);
  auto table = test::Table<float>::random(101, 3);
  table.at(50, 1) = 1e20F;
  Buffer<Index> labels{level(), table.rows};
  CHECK_THROWS_WITH(nearest_job(k, 3, labels.data()).run(level(), table.spread(), MatrixBuffer<float>{level(), k, 3}),
                    test::contains("too large for its type"));
}

TEMPLATE_TEST_CASE("the exponential of scores is within two roundings", "[once][cpu]", float, double) {
  using Limits = std::numeric_limits<TestType>;
  const detail::QuickExp quick;
  double worst = 0;
  for (const TestType share : test::random_values<TestType>(100'000, 1)) {
    const TestType x = share * std::log(share < 0 ? 1 / (2 * Limits::min()) : Limits::max());
    worst = std::max(worst, static_cast<double>(std::abs(quick(x) / std::exp(static_cast<long double>(x)) - 1)));
  }
  CHECK(worst < 2 * Limits::epsilon());
  CHECK(quick(TestType{0}) == 1);
  CHECK(quick(-Limits::infinity()) == 0);
  CHECK(quick(TestType{1000}) == Limits::infinity());
  CHECK(std::isnan(quick(Limits::quiet_NaN())));
}
