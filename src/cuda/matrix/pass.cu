#include <algorithm>
#include <bit>

#include "metamr/detail/cuda/join.cuh"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/tiles/warp.cuh"

namespace metamr::detail {
namespace {

constexpr int prepare_threads = 256;
constexpr int finish_threads = 512;

/// Joins a pair from each thread of a block, for all of them.
template <class Join>
__device__ __forceinline__ double2 across_block(double2 own, const Join& join) {
  __shared__ double2 of_warps[prepare_threads / tiles::warp_size];
  for (int gap = 1; gap < tiles::warp_size; gap *= 2) own = join(own, shuffle_xor(tiles::all_lanes, own, gap));
  __syncthreads();
  if (tiles::lane_index() == 0) of_warps[threadIdx.x / tiles::warp_size] = own;
  __syncthreads();
  own = of_warps[0];
  for (int warp = 1; warp < prepare_threads / tiles::warp_size; ++warp) own = join(own, of_warps[warp]);
  return own;
}

/// Whether the totals' origin lies amid the centres. Distances are then expanded about it too, so that one split of the
/// rows into halves serves both products.
template <class S>
__device__ __forceinline__ bool is_frame_central(const MatrixProblem<S>& problem) {
  if (sizeof(S) != sizeof(float) || problem.kind != ScoreKind::distances || problem.k <= 16 ||
      problem.model.origins.rows() > 0)
    return false;
  double2 own{};  // the frame's squared distance from the centres' mean, and that of a few centres
  for (Index c = threadIdx.x; c < problem.d; c += prepare_threads) {
    const S mean = shift_of(problem, c);
    const auto squared_gap = [&](double value) { return (value - mean) * (value - mean); };
    own.x += squared_gap(frame_of(problem, c, mean));
    for (int j = 0; j < 4; ++j) own.y += squared_gap(problem.model.matrix[j * (problem.k / 4)][c]);
  }
  const double2 all = across_block(own, [](double2 a, double2 b) { return double2{a.x + b.x, a.y + b.y}; });
  return all.x <= all.y / 16;
}

/// A block for each centre.
template <class S>
__global__ void __launch_bounds__(prepare_threads) prepare_kernel(const __grid_constant__ PassArguments<S> pass) {
  await_earlier_kernel();
  const MatrixProblem<S>& problem = pass.problem;
  const Index j = blockIdx.x;
  const bool is_about_frame = is_frame_central(problem);
  CentreTerms<S> centre;
  for (Index c = threadIdx.x; c < pass.terms.columns; c += prepare_threads) {
    const S shift = c >= problem.d ? S{} : is_about_frame ? frame_of(problem, c, S{}) : shift_of(problem, c);
    centre.add(problem, pass.terms, j, c, shift);
    if (j > 0) continue;
    pass.terms.shift[c] = shift;
    pass.terms.frame[c] = c < problem.d ? frame_of(problem, c, shift) : S{};
  }
  const double2 all = across_block({centre.distance, centre.reach}, [](double2 a, double2 b) {
    return double2{a.x + b.x, greater(a.y, b.y)};
  });
  if (threadIdx.x != 0) return;
  CentreTerms<S>{all.x, all.y}.finish(problem, pass.terms, j);
  // With few columns the errors of splitting floats do not average out, and scaled distances have the most of them.
  if (sizeof(S) == sizeof(float) && problem.kind == ScoreKind::scaled_distances && problem.d <= 8)
    pass.terms.floors[j] *= 2;
}

template <class S>
struct FinishArguments {
  PassArguments<S> pass;
  int slices;  ///< threads that share the tables for one cell
  int blocks_per_centre;
};

/// A centre's cells are its columns, then its sum of weights, then its products.
template <class S>
__global__ void __launch_bounds__(finish_threads) finish_kernel(const __grid_constant__ FinishArguments<S> job) {
  __shared__ double partial[3][finish_threads];
  await_earlier_kernel();
  const PassArguments<S>& pass = job.pass;
  if (pass.is_skipped()) return;
  const TotalColumns& at = pass.partial.columns;
  const int own = static_cast<int>(threadIdx.x);
  const int cells = finish_threads / job.slices;
  const Index j = blockIdx.x / job.blocks_per_centre;
  const Index c = Index{blockIdx.x % job.blocks_per_centre} * cells + own % cells;
  const bool is_column = c < at.squares;
  const Index place = is_column ? c : c - at.squares + at.sum;
  const bool is_cell = place < TotalColumns::of(pass.problem).width;
  const bool has_squares = is_column && pass.problem.squares.is_wanted;
  const bool moves = pass.terms.far == nullptr || pass.problem.model.origins.rows() > 0;
  const auto sum_of = [&](Index column) {
    const double* cell = pass.partial.table(own / cells) + j * at.width + column;
    double sum = 0;
#pragma unroll 16
    for (int table = own / cells; table < pass.partial.count;
         table += job.slices, cell += job.slices * pass.partial.table_cells)
      sum += *cell;
    return sum;
  };
  CellTotals cell;
  if (is_cell)
    cell = {sum_of(place), has_squares ? sum_of(at.squares + c) : 0, is_column && moves ? sum_of(at.sum) : 0};
  for (int half = finish_threads / 2; half >= cells; half /= 2) {
    if (own >= half && own < 2 * half)
      partial[0][own] = cell.rows, partial[1][own] = cell.squares, partial[2][own] = cell.sum;
    __syncthreads();
    if (own >= half) continue;
    cell = {cell.rows + partial[0][own + half], cell.squares + partial[1][own + half],
            cell.sum + partial[2][own + half]};
  }
  if (own >= cells || !is_cell) return;
  if (!is_column) {
    return place == at.sum ? pass.problem.sums.put(0, j, cell.rows)
                           : pass.problem.products.put(j, place - at.products, cell.rows);
  }
  if (pass.terms.far != nullptr)
    cell.about = pass.terms.far[j] != 0 ? pass.problem.model.origins[j][c] : pass.terms.frame[c];
  if (!put_totals(pass.problem, j, c, cell)) *pass.fault = static_cast<int>(Fault::square_overflows);
}

}  // namespace

template <class S>
MatrixPass<S>::MatrixPass(const DeviceLevel& level, const MatrixProblem<S>& problem, int tables, const int* skip)
    : level_(level), arguments_{problem, {}, {}, kernel_flags(level).fault, skip} {
  TotalColumns columns = TotalColumns::of(problem);
  columns.width = round_up(columns.width, 4);  // whole sectors of memory
  const Index cells = problem.has_totals() ? problem.k * columns.width : 0;
  tables_ = {level, tables * cells, Allocation::scratch};
  arguments_.partial = {tables_.data(), tables, cells, columns};
}

template <class S>
void MatrixPass<S>::prepare() {
  const MatrixProblem<S>& problem = arguments_.problem;
  const Index columns = round_up(problem.d, term_column_multiple);
  terms_ = {level_, ScoreTerms<S>::cells(problem, columns), Allocation::scratch};
  arguments_.terms = ScoreTerms<S>::in(terms_.data(), problem, columns);
  launch_early(CudaScope{level_}, prepare_kernel<S>,
               {.blocks = static_cast<int>(problem.k), .threads = prepare_threads}, arguments_);
}

template <class S>
void MatrixPass<S>::finish() const {
  if (!arguments_.problem.has_totals()) return;
  const TotalColumns& at = arguments_.partial.columns;
  const auto slices =
      static_cast<int>(std::min(std::bit_ceil(static_cast<unsigned>(arguments_.partial.count) / 24), 64U));
  const auto blocks = static_cast<int>(divide_up(at.squares + at.width - at.sum, finish_threads / slices));
  launch_early(CudaScope{level_}, finish_kernel<S>,
               {.blocks = static_cast<int>(arguments_.problem.k) * blocks, .threads = finish_threads},
               FinishArguments<S>{arguments_, slices, blocks});
}

template class MatrixPass<float>;
template class MatrixPass<double>;

}  // namespace metamr::detail
