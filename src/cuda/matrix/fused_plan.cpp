#include <algorithm>

#include "metamr/detail/cuda/matrix/fused_shape.hpp"
#include "metamr/detail/cuda/matrix/pass.hpp"

namespace metamr::detail {

bool suits_fused_route(const CudaContext& cuda) {
  int major = 0;
  check_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, cuda.device), "choosing a route");
  return major >= 8;
}

FusedMemory plan_fused(const FusedShape& shape, const FusedProblem& problem, int shared_bytes, int multiprocessors) {
  FusedMemory memory{.stride = tile_stride(problem.columns), .factor_stride = factor_stride(problem.columns)};
  const int factor_rows = problem.factor_rows * shape.model_rows(problem.centres);
  const int model_values = (factor_rows + 2) * memory.factor_stride + 8 + 3 * shape.centres;
  memory.model_bytes = model_values * problem.score_value_bytes;
  const int score_bytes = shape.rows * tile_stride(shape.centres) * problem.score_value_bytes;
  memory.team_bytes =
      (1 + shape.column_parts) * score_bytes + (shape.rows * memory.stride + 8) * problem.row_value_bytes;
  const Index useful = divide_up(problem.rows, Index{shape.rows} * multiprocessors);
  const int most = static_cast<int>(std::min<Index>(shape.threads / shape.team_threads(), useful));
  memory.teams = std::clamp((shared_bytes - memory.model_bytes) / memory.team_bytes, 0, most);
  return memory;
}

}  // namespace metamr::detail
