#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "jobs/kmeans/cpu/packed_centers.hpp"

namespace metamr::kmeans::cpu {

/// What the groups screened so far show of one row. All distances are lower bounds.
class RowBounds {
 public:
  /// Distances are never negative, so their bits order as they do, and no step here branches.
  void meet(float nearest, std::uint32_t slot, float next_in_group) {
    const std::uint64_t rank = std::uint64_t{std::bit_cast<std::uint32_t>(nearest)} << 32U;
    runner_up_ = detail::lesser(runner_up_, detail::greater(leader_, rank));
    leader_ = detail::lesser(leader_, rank | slot);
    leader_and_next_ = detail::lesser(leader_and_next_, rank | std::bit_cast<std::uint32_t>(next_in_group));
  }

  Index slot() const { return static_cast<std::uint32_t>(leader_); }
  float nearest() const { return as_float(leader_ >> 32U); }
  float next_in_group() const { return as_float(leader_and_next_); }
  float next_elsewhere() const { return as_float(runner_up_ >> 32U); }

 private:
  static float as_float(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

  static constexpr std::uint64_t unmet =
      std::uint64_t{std::bit_cast<std::uint32_t>(std::numeric_limits<float>::infinity())} << 32U;

  std::uint64_t leader_ = unmet;
  std::uint64_t leader_and_next_ = unmet;
  std::uint64_t runner_up_ = unmet;
};

/// A row in scaled coordinates.
struct ScaledRow {
  const float* x = nullptr;
  float least_square = 0;  ///< as the Scaling gives it, like the slack
  float slack = 0;
  RowBounds bounds;
};

/// For each listed i, lets `rows[i]` meet the group, and sets `lower[i]` to a lower bound of its distance from it.
void screen_group(const PackedCenters& centers, Form form, Index group, View<const int> listed, ScaledRow* rows,
                  float* lower);

/// The factor by which the square of a distance from `screen_group` can fall short of the score behind it.
float screen_shortfall(const PackedCenters& centers);

/// Writes a lower bound of the row's squared distance for each of the group's slots, up to a whole panel.
void score_group(const PackedCenters& centers, Form form, Index group, const ScaledRow& row, float* scores);

}  // namespace metamr::kmeans::cpu
