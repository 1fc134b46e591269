#include <string>

#include "jobs/cnn_support.hpp"
#include "metamr/cpu/cpu.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::level;
using test::Values;

namespace {

struct Case {
  ImageShape input;
  const char* layers;
};

// Channel counts lie on and off the multiples that vector code takes, and the first three fuse on a GPU.
const std::vector<Case> cases{
    {{12, 12, 1}, "conv 32 3 pad=1, relu, maxpool 2, conv 16 3 pad=1, relu, maxpool 2, dense 480, relu, dense"},
    {{11, 9, 3}, "conv 37 5 pad=1x2, sigmoid, maxpool 2, dense"},
    {{7, 20, 3}, "conv 5 3, maxpool 2, relu, dense"},
    {{9, 8, 2}, "conv 3 3x2 stride=2x1 pad=2x0 dilation=2x3, sigmoid, meanpool 2 stride=1 pad=1, relu, dense"},
    {{9, 9, 16}, "maxpool 2 stride=1, conv 16 1, maxpool 3 stride=2 pad=1, maxpool 1x2 stride=3, sigmoid, dense"},
    {{6, 6, 4}, "sigmoid, conv 16 2, meanpool 2, conv 3 3 pad=same, relu, sigmoid, meanpool 2"},
    {{13, 15, 3}, "conv 24 5 stride=2 pad=2, relu, conv 70 2 pad=1, sigmoid, conv 9 3x2, relu, maxpool 2, dense"},
    {{1, 1, 300}, "dropout 0.2, dense 256, relu, dropout 0.5, dense 256, sigmoid, dense"}};

template <class T>
struct Problem {
  explicit Problem(const Case& given, Index rows = 11)
      : network(given.input, parse_layers(given.layers), 3),
        table(test::striped_images<T>(rows, given.input, 3)),
        parameters(network.initial_parameters(3)) {
    const Values noise = test::random_values<double>(network.parameters(), 4);
    for (Index i = 0; i < network.parameters(); ++i) parameters[i] = static_cast<T>(parameters[i] + noise[i] / 50);
    for (Index i = 0; i < rows; ++i) table.weights.push_back(static_cast<T>(i % 4) / 2);
  }

  struct Answer {
    NetworkLoss loss;
    Values gradient;
  };

  template <class AnyLevel, class Job>
  Answer run(const AnyLevel& on, const Job& job, const Dataset<T>& data, bool drops) const {
    const Buffer values{on, std::vector<T>(parameters.begin(), parameters.end())};
    const Buffer seed{on, std::vector<std::uint64_t>{7}};
    const auto result = job.run(on, data, NetworkState<T>{values.view(), drops ? seed.data() : nullptr});
    return {result[part<0>], {result[part<1>].begin(), result[part<1>].end()}};
  }

  Answer on_one_thread() const {
    const Cpu alone{{.threads = 1}};
    return run(alone, network_gradient_job<T>(network), borrow(alone, table.arrays({0, table.rows})), true);
  }

  Network network;
  test::Table<T> table;
  Values parameters;
};

double relative_distance(View<const double> actual, View<const double> expected) {
  double error = 0;
  double length = 0;
  for (Index i = 0; i < expected.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    length += expected[i] * expected[i];
  }
  return std::sqrt(error / length);
}

template <class T>
void check_against_one_thread(Precision precision, double tolerance) {
  for (const Case& given : cases) {
    CAPTURE(given.layers, precision);
    const Problem<T> problem{given, 150};
    const auto expected = problem.on_one_thread();
    const auto job = network_gradient_job<T>(problem.network, precision);
    const auto actual = problem.run(level(), job, problem.table.spread(), true);
    CHECK_THAT(actual.loss.loss, test::WithinRel(expected.loss.loss, tolerance));
    CHECK(actual.loss.weight == expected.loss.weight);
    for (std::size_t layer = 0; layer < problem.network.layers().size(); ++layer) {
      const auto [first, count] = problem.network.parameters(layer);
      if (count == 0) continue;
      CAPTURE(layer);
      CHECK(relative_distance({&actual.gradient[first], count}, {&expected.gradient[first], count}) < tolerance);
    }
    CHECK(test::same_on_all_ranks(actual.gradient.back()));
  }
}

}  // namespace

TEST_CASE("a network's loss is that of plain loops") {
  for (const Case& given : cases) {
    CAPTURE(given.layers);
    const Problem<double> problem{given};
    const auto& table = problem.table;
    NetworkLoss expected;
    for (Index i = 0; i < table.rows; ++i) {
      const Values p = test::plain_probabilities(problem.network, problem.parameters, table, i);
      for (Index c = 0; c < 3; ++c) expected.loss -= table.weight(i) * table.y[3 * i + c] * std::log(p[c]);
      expected.correct += table.weight(i) * table.y[3 * i + (std::ranges::max_element(p) - p.begin())];
    }
    const auto actual = problem.run(level(), network_gradient_job<double>(problem.network), table.spread(), false).loss;
    CHECK_THAT(actual.loss, test::WithinRel(expected.loss, 1e-12));
    CHECK(actual.correct == expected.correct);
  }
}

TEST_CASE("every layer's gradient agrees with finite differences") {
  constexpr double step = 1e-6;
  for (const Case& given : cases) {
    Problem<double> problem{given, 4};
    const auto job = network_gradient_job<double>(problem.network);
    const Dataset<double> data = problem.table.spread();
    const Values gradient = problem.run(level(), job, data, true).gradient;
    for (std::size_t layer = 0; layer < problem.network.layers().size(); ++layer) {
      const Extent all = problem.network.parameters(layer);
      if (all.count == 0) continue;
      const Index weights = problem.network.convolution(layer).weights();
      // A random direction tests all of the weights at once, and another all of the biases.
      for (const Extent run : {Extent{all.first, weights}, Extent{all.first + weights, all.count - weights}}) {
        const Values direction = test::random_values<double>(run.count, layer);
        const auto loss_after = [&](double length) {
          for (Index i = 0; i < run.count; ++i) problem.parameters[run.first + i] += length * direction[i];
          return problem.run(level(), job, data, true).loss.loss;
        };
        const double ahead = loss_after(step);
        const double behind = loss_after(-2 * step);
        loss_after(step);
        double slope = 0;
        for (Index i = 0; i < run.count; ++i) slope += gradient[run.first + i] * direction[i];
        CAPTURE(given.layers, layer, run.count);
        CHECK(slope != 0);
        CHECK_THAT((ahead - behind) / (2 * step), test::WithinRel(slope, 1e-6) || test::WithinAbs(slope, 1e-8));
      }
    }
  }
}

TEMPLATE_TEST_CASE("one batch has one gradient on any level and any ranks", "[known]", float, double) {
  check_against_one_thread<TestType>(Precision::full, sizeof(TestType) == 4 ? 1e-4 : 1e-12);
}

// A unit or a maximum that rounding flips changes a gradient by far more than the rounding itself.
TEST_CASE("a GPU's lower precisions give nearly the same gradient") {
  if (level().space() != Space::device) return;
  check_against_one_thread<float>(Precision::tf32, 0.05);
  check_against_one_thread<float>(Precision::bf16, 0.25);
}

TEST_CASE("a GPU's scores in tf32 are those in f32, within its rounding") {
  if (level().space() != Space::device) return;
  for (const Case& given : cases) {
    CAPTURE(given.layers);
    const Problem<float> problem{given, 150};
    const Dataset<float> data = problem.table.spread();
    const Rows<float> rows = data.records(level());
    const Buffer values{level(), std::vector<float>(problem.parameters.begin(), problem.parameters.end())};
    const auto probabilities = [&](Precision precision) {
      Buffer<float> all{level(), 3 * rows.size()};
      NetworkGradient<float>{problem.network, precision}.pass(level(), rows, {values.view()},
                                                              {.probabilities = all.view()});
      return all.to_vector();
    };
    CHECK(test::relative_error(probabilities(Precision::tf32), probabilities(Precision::full)) < 3e-3);
  }
}

TEST_CASE("dropout drops its share, and scales what it keeps") {
  const Network network{{.channels = 4000}, parse_layers("dropout 0.25, dense"), 2};
  const test::Table<double> table{1, 4000, Values(4000, 3), {1, 0}};
  const Buffer<double> zeros{level(), network.parameters()};
  const Buffer seed{level(), std::vector<std::uint64_t>{1}};
  const auto result = network_gradient_job<double>(network).run(level(), table.spread(),
                                                                NetworkState<double>{zeros.view(), seed.data()});
  const View<const double> first_unit = result[part<1>].slice({0, 4000});  // -1/2 × what the layer saw
  const auto dropped = std::count(first_unit.begin(), first_unit.end(), 0);
  CHECK(std::abs(dropped - 1000) < 110);
  CHECK(std::count_if(first_unit.begin(), first_unit.end(), [](double g) { return std::abs(g + 2) < 1e-12; }) ==
        4000 - dropped);
}

TEMPLATE_TEST_CASE("a convolution's gradients are those of plain loops", "", float, double) {
  const std::vector<Convolution> layers{{{7, 6, 3}, 5, {{3, 2}, {2, 1}, {1, 3}, {1, 2}}},
                                        {{10, 10, 16}, 32, {.size = {3, 3}, .padding = {1, 1}}},
                                        {{20, 17, 40}, 70, {.size = {3, 2}, .padding = {1, 1}}},
                                        {{9, 11, 24}, 36, {.size = {3, 5}, .stride = {2, 2}, .padding = {1, 0}}},
                                        {{3, 3, 160}, 224, {.size = {2, 2}}},
                                        {{5, 4, 8}, 16},
                                        {{5, 5, 1}, 1, {.size = {1, 1}, .stride = {3, 3}, .padding = {2, 2}}},
                                        {{4, 4, 2}, 3, {.size = {4, 4}}}};
  for (const Convolution& layer : layers) {
    const Index outputs = layer.output().size();
    const auto table = test::Table<TestType>::random(13, layer.input.size(), outputs);
    const auto parameters = test::random_values<TestType>(layer.parameters(), 9);
    Values expected(layer.parameters());
    Values expected_inputs(table.x.size());
    for (Index i = 0; i < table.rows; ++i) {
      const TestType* const after = &table.y[i * outputs];
      for (Index o = 0; o < outputs; ++o) expected[layer.weights() + o % layer.filters] += after[o];
      test::for_each_product(layer, [&](Index o, Index w, Index x) {
        expected[w] += after[o] * table.at(i, x);
        expected_inputs[i * table.columns + x] += double{after[o]} * parameters[w];
      });
    }
    const Extent mine = test::uneven_share(table.rows);
    const Buffer values{level(), parameters};
    for (const Precision precision : {Precision::full, Precision::tf32, Precision::bf16}) {
      CAPTURE(layer.input.size(), layer.filters, precision);
      const bool is_rounded = sizeof(TestType) == 4 && level().space() == Space::device && precision != Precision::full;
      const double tolerance =
          is_rounded ? (precision == Precision::tf32 ? 3e-3 : 3e-2) : 100 * std::numeric_limits<TestType>::epsilon();
      Buffer inputs{level(), std::vector<TestType>(mine.count * table.columns, NAN)};
      const auto job = convolution_gradient_job<TestType>(layer, precision);
      const auto result = job.run(level(), table.spread(),
                                  InputGradient<TestType>{values.view(), {inputs.data(), mine.count, table.columns}});
      CHECK(test::relative_error(result.value(), expected) < tolerance);
      const View own{expected_inputs.data() + mine.first * table.columns, inputs.size()};
      CHECK(test::relative_error(inputs.to_vector(), own) < tolerance);
      const auto alone = job.run(level(), table.spread());
      CHECK(test::relative_error(alone.value(), result.value()) == 0);
    }
  }
  CHECK_THROWS_WITH(
      convolution_gradient_job<TestType>(layers[0]).run(level(), test::Table<TestType>::random(9, 5).spread()),
      test::contains("the layers take 126 features, but were given 5"));
}
