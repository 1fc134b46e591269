#include <algorithm>
#include <bit>
#include <cstdint>

#include "metamr/detail/cuda/matrix/half_terms.hpp"

namespace metamr::detail {

bool suits_halves(const MatrixProblem<float>& problem, const void* kernel) {
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, kernel), "choosing a route");
  return attributes.ptxVersion >= 80 && problem.model.origins.rows() == 0 && problem.d > 0;
}

HalfPlan plan_halves(const MatrixProblem<float>& problem, Index rows, const CudaContext& cuda) {
  constexpr int strip_row_bytes = 2 * strip_columns * sizeof(std::uint16_t);
  const auto strips = static_cast<int>(divide_up(problem.d, strip_columns));
  const auto real_centre_groups = static_cast<int>(divide_up(problem.k, group_centres));
  const auto centre_groups = static_cast<int>(std::bit_ceil(static_cast<unsigned>(real_centre_groups)));
  const auto runs = static_cast<int>(divide_up(strips, group_strips));
  const int score_moments = factor_rows_of(problem.kind);
  const int total_moments = problem.squares.is_wanted ? 2 : problem.rows.is_wanted ? 1 : 0;
  const int moments = std::max({score_moments, total_moments, 1});
  if (Index{centre_groups} * runs * moments > HalfPlan::most_groups) return {};
  const int groups = centre_groups * runs * moments;
  const int centres = centre_groups * group_centres;

  HalfPlan plan{.team_threads = groups * HalfPlan::most_threads / HalfPlan::most_groups,
                .lanes = centres / 16,
                .split_rows = half_rows / centre_groups,
                .parts = runs * score_moments,
                .model_bytes = real_centre_groups * score_moments * strips * group_centres * strip_row_bytes};
  const int halves_bytes = moments * strips * half_rows * strip_row_bytes;
  const int first_halves = int{sizeof(HalfMemory)} + plan.model_bytes;
  const Index useful = divide_up(rows, Index{half_rows} * cuda.multiprocessors);
  plan.teams = std::clamp((cuda.shared_bytes - first_halves) / halves_bytes, 0,
                          static_cast<int>(std::min<Index>(HalfPlan::most_groups / groups, useful)));
  plan.bytes = first_halves + plan.teams * halves_bytes;

  for (int i = 0; i < plan.teams * groups; ++i) {
    const int team = i / groups;
    const int centre_group = i % centre_groups;
    const int part = i % groups / centre_groups;
    const int moment = part / runs;
    const int first_strip = part % runs * group_strips;
    const int own_strips = std::min(strips - first_strip, group_strips);
    const int place = moment * strips + first_strip;
    plan.roles[i] = {.team = team,
                     .first_warp = 4 * team * groups,
                     .first_centre = centre_group * group_centres,
                     .first_row = centre_group * plan.split_rows,
                     .first_column = first_strip * strip_columns,
                     .first_strip = place,
                     .score_strips = moment < score_moments ? own_strips : 0,
                     .total_strips = moment < total_moments ? own_strips : 0,
                     .squares = moment == 1,
                     .model = int{sizeof(HalfMemory)} +
                              (centre_group * score_moments * strips + place) * group_centres * strip_row_bytes,
                     .halves = first_halves + team * halves_bytes + place * half_rows * strip_row_bytes,
                     .team_cells = team * groups * group_centres,
                     .own_cells = i * group_centres,
                     .team_norms = HalfMemory::most_centres + team * groups * group_strips,
                     .own_norms = HalfMemory::most_centres + (team * groups + part) * group_strips};
  }
  return plan;
}

}  // namespace metamr::detail
