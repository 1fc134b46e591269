#include <algorithm>
#include <cstdint>

#include "metamr/core/random.hpp"
#include "metamr/detail/cuda/early_start.cuh"
#include "metamr/detail/cuda/matrix/half_terms.hpp"
#include "metamr/detail/cuda/tiles/split_product.cuh"

namespace metamr::detail {
namespace {

constexpr int sampling_warps = 16;
constexpr int samples_per_warp = 8;
constexpr int splitting_warps = 4;

struct HalfJob {
  PassArguments<float> pass;
  HalfTerms terms;
  MatrixView<const float> x;
};

__device__ __forceinline__ float power_of_two(int exponent) {
  return __uint_as_float(static_cast<unsigned>(lesser(greater(exponent, -100), 100) + 127) << 23U);
}

constexpr int no_exponent = -1000;

/// `no_exponent` for zeros and what is not finite.
__device__ __forceinline__ int exponent_of(float value) {
  const int biased = static_cast<int>(__float_as_uint(value) >> 23U & 0xffU);
  return biased == 0 || biased == 0xff ? no_exponent : biased - 127;
}

/// For a column whose samples have this largest exponent, and so many a quarter of that size or more. The fewer those
/// are, the heavier its tail, and the more room it gets above them. Squares have half the range to share.
__device__ __forceinline__ float factor_for(int largest, int near_largest, bool squares) {
  if (largest == no_exponent) largest = 0;
  const int room = near_largest >= 32 ? 3 : near_largest >= 10 ? 6 : 10;
  return power_of_two(squares ? 5 - largest : 15 - room - largest);
}

/// A block for each strip, and for each of the two products.
__global__ void __launch_bounds__(sampling_warps* tiles::warp_size)
    scale_columns_kernel(const __grid_constant__ HalfJob job) {
  __shared__ int largests[sampling_warps][strip_columns];
  __shared__ int counts[sampling_warps][strip_columns];
  await_earlier_kernel();
  const bool of_totals = blockIdx.x % 2 == 1;
  const int strip = static_cast<int>(blockIdx.x / 2);
  const int lane = tiles::lane_index();
  const int warp = tiles::warp_index();
  const int column = strip % job.terms.strips * strip_columns + lane;
  const bool is_there = column < job.x.columns();
  const float origin = (of_totals ? job.pass.terms.frame : job.pass.terms.shift)[column];
  int exponents[samples_per_warp];
  int largest = no_exponent;
#pragma unroll
  for (int i = 0; i < samples_per_warp; ++i) {
    const double place = random_uniform(0, warp * samples_per_warp + i) * static_cast<double>(job.x.rows());
    exponents[i] = exponent_of(is_there ? job.x[static_cast<Index>(place)][column] - origin : 0);
    largest = greater(largest, exponents[i]);
  }
  largests[warp][lane] = largest;
  __syncthreads();
  for (int other = 0; other < sampling_warps; ++other) largest = greater(largest, largests[other][lane]);
  int near_largest = 0;
  for (const int exponent : exponents) near_largest += exponent != no_exponent && exponent >= largest - 2 ? 1 : 0;
  counts[warp][lane] = near_largest;
  __syncthreads();
  if (warp > 0) return;
  for (int other = 1; other < sampling_warps; ++other) near_largest += counts[other][lane];
  // An origin too large for its factor would overflow, and make each value a misfit.
  const float factor =
      fminf(factor_for(largest, near_largest, strip >= job.terms.strips), power_of_two(100 - exponent_of(origin)));
  StripScales& scales = (of_totals ? job.terms.of_totals : job.terms.of_scores)[strip];
  scales.factors[lane] = is_there ? factor : 0;
  scales.addends[lane] = -origin * factor;
  scales.origins[lane] = origin;
}

template <class T, class Join>
__device__ __forceinline__ T across_lanes(T value, const Join& join) {
  for (int gap = 1; gap < tiles::warp_size; gap *= 2)
    value = join(value, __shfl_xor_sync(tiles::all_lanes, value, gap));
  return value;
}

/// A warp for each centre, padding included.
__global__ void __launch_bounds__(splitting_warps* tiles::warp_size)
    split_model_kernel(const __grid_constant__ HalfJob job) {
  await_earlier_kernel();
  const MatrixProblem<float>& problem = job.pass.problem;
  const HalfTerms& terms = job.terms;
  const int j = static_cast<int>(blockIdx.x) * splitting_warps + tiles::warp_index();
  const int moment_columns = terms.strips * strip_columns;
  const int columns = j < problem.k ? factor_rows_of(problem.kind) * moment_columns : 0;
  const auto factor_at = [&](int c) {
    const double scale =
        __uint_as_float((254U << 23U) - __float_as_uint(terms.of_scores[c / strip_columns].factors[c % strip_columns]));
    return job.pass.terms.factors[j][c] * (c < moment_columns ? scale : scale * scale);
  };
  double largest = 0;
#pragma unroll 4
  for (int c = tiles::lane_index(); c < columns; c += tiles::warp_size) largest = fmax(largest, fabs(factor_at(c)));
  largest = across_lanes(largest, [](double a, double b) { return fmax(a, b); });
  const int exponent = largest == 0 ? 0 : (__double2hiint(largest) >> 20) - 1023 - 14;
  const float unit = power_of_two(exponent);
  const double inverse = power_of_two(-exponent);

  const int row = j % group_centres / 16 * 16 + j % 2 * 8 + j % 16 / 2;
  std::byte* const own = terms.model +
                         Index{j / group_centres} * terms.model_strips * tiles::strip_bytes(group_centres) +
                         tiles::Strip::offset(row, tiles::lane_index() / 8) + tiles::lane_index() % 8 * 2;
  // What the halves' range may cost the product. Not all kernels of distances look for small misfits.
  constexpr float resolution = 0x1p-36F;
  float error = 0;
#pragma unroll 4
  for (int strip = 0; strip < terms.model_strips; ++strip) {
    const int c = strip * strip_columns + tiles::lane_index();
    const double exact = c < columns ? factor_at(c) * inverse : 0;
    const auto value = static_cast<float>(exact);
    if (exact != 0 && fabsf(value) < tiles::least_split) error += tiles::beyond_split * resolution;
    if (fabsf(value) >= tiles::beyond_split) error = highest<float>;
    if (problem.kind != ScoreKind::dots) error += fabsf(value) * resolution;
    const tiles::SplitPair halves = tiles::split_pair(value, 0, tiles::low_lift);
    auto* const cell = reinterpret_cast<std::uint16_t*>(own + Index{strip} * tiles::strip_bytes(group_centres));
    cell[0] = static_cast<std::uint16_t>(halves.high);
    cell[group_centres * strip_columns] = static_cast<std::uint16_t>(halves.low);
  }
  error = across_lanes(error, [](float a, float b) { return a + b; });
  const float offset = j < problem.k ? job.pass.terms.offsets[j] : 0;
  const bool is_negligible = problem.kind != ScoreKind::dots && error * unit <= 0x1p-25F * offset;
  if (tiles::lane_index() == 0) terms.centres[j] = {unit, offset, is_negligible ? 0 : 0x1p20F * error};
}

}  // namespace

HalfModel::HalfModel(const DeviceLevel& level, const PassArguments<float>& pass, const MatrixView<const float>& x) {
  const MatrixProblem<float>& problem = pass.problem;
  terms_.strips = static_cast<int>(divide_up(problem.d, strip_columns));
  terms_.model_strips = static_cast<int>(round_up(factor_rows_of(problem.kind) * terms_.strips, 2));
  const int scaled_strips = std::max(terms_.model_strips, (problem.squares.is_wanted ? 2 : 1) * terms_.strips);
  const Index scale_cells = 2 * scaled_strips * Index{sizeof(StripScales) / sizeof(float)};
  const Index centres = round_up(problem.score_count(), 2 * group_centres);
  const Index centre_cells = centres * Index{sizeof(CentreScale) / sizeof(float)};
  memory_ = {level, scale_cells + centre_cells + centres * terms_.model_strips * strip_columns, Allocation::scratch};
  float* const first = memory_.data();
  terms_.of_scores = reinterpret_cast<StripScales*>(first);
  terms_.of_totals = terms_.of_scores + scaled_strips;
  terms_.centres = reinterpret_cast<CentreScale*>(first + scale_cells);
  terms_.model = reinterpret_cast<std::byte*>(first + scale_cells + centre_cells);

  const CudaScope cuda{level};
  const HalfJob job{pass, terms_, x};
  launch_early(cuda, scale_columns_kernel, {.blocks = 2 * scaled_strips, .threads = sampling_warps * tiles::warp_size},
               job);
  if (centres == 0) return;
  launch_early(cuda, split_model_kernel,
               {.blocks = static_cast<int>(centres / splitting_warps), .threads = splitting_warps * tiles::warp_size},
               job);
}

}  // namespace metamr::detail
