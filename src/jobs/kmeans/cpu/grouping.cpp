#include "jobs/kmeans/cpu/grouping.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "jobs/kmeans/cpu/row_loops.hpp"

namespace metamr::kmeans::cpu {
namespace {

constexpr int power_steps = 3;

/// Sets each member's position along the direction in which the members spread most, roughly.
template <int Bytes>
void project(MatrixView<const float> points, std::span<const Label> members, std::vector<float>& positions) {
  const Index columns = points.columns();
  std::vector<float> storage(static_cast<std::size_t>(3 * columns));
  const View<float> mean{storage.data(), columns};
  const View<float> axis{mean.end(), columns};
  const View<float> next_axis{axis.end(), columns};
  const float share = 1 / static_cast<float>(members.size());
  for (const Label member : members) {
    fill<Bytes>(mean, [=, point = points[member]](Index c) { return mean[c] + share * point[c]; });
  }
  fill<Bytes>(next_axis, [=, point = points[members.front()]](Index c) { return point[c] - mean[c]; });
  for (int step = 0; step < power_steps; ++step) {
    const float length = std::sqrt(sum_of<Bytes>(columns, [=](Index c) { return next_axis[c] * next_axis[c]; }));
    fill<Bytes>(axis, [=](Index c) { return next_axis[c] / length; });
    std::ranges::fill(next_axis, 0);
    for (const Label member : members) {
      const View<const float> point = points[member];
      const float along = sum_of<Bytes>(columns, [=](Index c) { return (point[c] - mean[c]) * axis[c]; });
      fill<Bytes>(next_axis, [=](Index c) { return next_axis[c] + along * (point[c] - mean[c]); });
      positions[member] = std::isnan(along) ? 0 : along;
    }
  }
}

void bisect(MatrixView<const float> points, std::span<Label> members, Index group_size, std::vector<float>& positions) {
  const Index groups = detail::divide_up(std::ssize(members), group_size);
  if (groups < 2) return;
  with_widest_vectors([&](auto bytes) { project<bytes()>(points, members, positions); });
  const Index half = groups / 2 * group_size;
  std::nth_element(members.begin(), members.begin() + half, members.end(),
                   [&](Label a, Label b) { return positions[a] < positions[b]; });
  bisect(points, members.first(half), group_size, positions);
  bisect(points, members.subspan(half), group_size, positions);
}

}  // namespace

std::vector<Label> order_by_nearness(MatrixView<const float> points, Index group_size) {
  std::vector<Label> order(static_cast<std::size_t>(points.rows()));
  std::iota(order.begin(), order.end(), 0);
  std::vector<float> positions(order.size());
  bisect(points, order, group_size, positions);
  return order;
}

}  // namespace metamr::kmeans::cpu
