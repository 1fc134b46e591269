#include "jobs/kmeans/greedy_steps.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/kmeans/cpu/row_loops.hpp"
#include "metamr/core/random.hpp"

namespace metamr::kmeans {
namespace {

double cost_with(View<const double> squares, const Field& field) {
  double cost = 0;
  with_widest_vectors([&, weights = field.weights.data(), before = field.before.data()](auto bytes) {
    cost = cpu::sum_of<bytes()>(squares.size(),
                                [=](Index i) { return weights[i] * detail::lesser(squares[i], before[i]); });
  });
  return cost;
}

}  // namespace

std::vector<Index> one_by_one(MatrixView<const double> table, Field field, Index count, Index width,
                              std::uint64_t seed) {
  std::vector<double> ends(field.weights.size());  // of each row's stretch in a draw
  std::vector<Index> chosen;
  for (Index step = 0; step < count; ++step) {
    const bool is_first = step == 0 && field.before.front() == HUGE_VAL;
    double cost_before = 0;
    for (Index i = 0; i < table.rows(); ++i)
      ends[i] = cost_before += field.weights[i] * (is_first ? 1 : field.before[i]);
    if (!(cost_before > 0 && std::isfinite(cost_before))) break;
    std::vector<Index> trials;
    std::vector<double> costs;
    std::vector<double> known_costs(ends.size(), -1);  // many trials draw the same row
    for (Index t = 0; t < (is_first ? 1 : width); ++t) {
      const double spot = (1 - random_uniform(seed, static_cast<std::uint64_t>(step * width + t))) * cost_before;
      trials.push_back(std::ranges::lower_bound(ends, spot) - ends.begin());
      double& known = known_costs[trials.back()];
      if (known < 0) known = cost_with(table[trials.back()], field);
      costs.push_back(known);
    }
    // Costs that are equal but for rounding are common, and the choice must not hang on the processor.
    const double rounding = 0x1p-36 * cost_before;
    const double least = std::ranges::min(costs);
    if (step > 0 && cost_before - least + rounding < field.least_gain) break;
    const auto best = std::ranges::find_if(costs, [&](double cost) { return !(cost > least + rounding); });
    chosen.push_back(trials[best - costs.begin()]);
    for (Index i = 0; i < table.rows(); ++i) field.before[i] = std::min(field.before[i], table[chosen.back()][i]);
  }
  return chosen;
}

}  // namespace metamr::kmeans
