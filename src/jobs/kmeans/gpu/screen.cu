#include "jobs/kmeans/gpu/screen.cuh"

#include <algorithm>

#include "jobs/kmeans/gpu/least_two.cuh"
#include "jobs/kmeans/gpu/screen_kernel.cuh"
#include "metamr/cuda/launch.hpp"

namespace metamr::kmeans::gpu {
namespace {

/// Of a lane's scores for one of its two rows: which sum holds the i-th, and whose it is, from the lane's first centre.
__device__ constexpr int sum_of(int i, int half) { return i / 2 * 4 + 2 * half + i % 2; }
__device__ constexpr int center_of(int i) { return i / 2 * 8 + i % 2; }

__device__ __forceinline__ int first_center_of_lane() { return static_cast<int>(threadIdx.x % 4) * 2; }
__device__ __forceinline__ int row_of_lane(int half) {
  return static_cast<int>(threadIdx.x % warp_size / 4) + 8 * half;
}

/// Sees a row's scores as lines of 8, and keeps the least of each line and of each column. The least score is where
/// the least line and column cross. The second is in another line or another column, so it is the lesser of their
/// seconds. That takes about half the instructions of ranking each score.
class Judge {
 public:
  using Note = RowNote;
  using Output = Verdicts;

  __device__ __forceinline__ Judge() {
#pragma unroll
    for (int i = 0; i < line; ++i) columns_[0][i] = columns_[1][i] = INFINITY;
  }

  template <int Count>
  __device__ __forceinline__ void take(const float (&sums)[Count], int first_center, const WarpRows<Note>& /*rows*/,
                                       const Output& /*output*/) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int first = 0; first < Count / 2; first += line) {
        float least = sums[sum_of(first, half)];
#pragma unroll
        for (int i = 0; i < line; ++i) {
          if (i > 0) least = fminf(least, sums[sum_of(first + i, half)]);
          columns_[half][i] = fminf(columns_[half][i], sums[sum_of(first + i, half)]);
        }
        lines_[half].take(least, first_center + center_of(first));
      }
    }
  }

  /// Four lanes share two rows. The even ones end up with the upper row, and the odd ones with the lower.
  __device__ __forceinline__ void finish(const WarpRows<Note>& rows, const CentersView<Half>& centers,
                                         const Output& output) const {
    const int half = static_cast<int>(threadIdx.x % 2);
    const LeastTwo upper = of_lane(0);
    const LeastTwo lower = of_lane(1);
    LeastTwo scores = either(half == 0, upper, lower);
    scores.take(from_lane(either(half == 0, lower, upper), 1));
    scores.take(from_lane(scores, 2));

    const int row = row_of_lane(half);
    if (threadIdx.x % 4 >= 2 || rows.first + row >= rows.end) return;
    const Verdict verdict = judge(centers.precision, *centers.extremes, rows.notes[row], scores.least, scores.second);
    const bool open = is_open(verdict.margin);
    output.labels[rows.ids[row]] = open ? open_label : scores.index;
    output.margins[rows.ids[row]] = open ? verdict.threshold : verdict.margin;
  }

 private:
  static constexpr int line = 8;

  __device__ __forceinline__ LeastTwo of_lane(int half) const {
    LeastTwo column{.least = columns_[half][0]};
#pragma unroll
    for (int i = 1; i < line; ++i) column.take(columns_[half][i], center_of(i));
    return {column.least, fminf(column.second, lines_[half].second),
            lines_[half].index + column.index + first_center_of_lane()};
  }

  /// Choosing between whole structs would put them in local memory.
  static __device__ __forceinline__ LeastTwo either(bool first, LeastTwo a, LeastTwo b) {
    return {first ? a.least : b.least, first ? a.second : b.second, first ? a.index : b.index};
  }

  static __device__ __forceinline__ LeastTwo from_lane(const LeastTwo& own, int distance) {
    return {__shfl_xor_sync(all_lanes, own.least, distance), __shfl_xor_sync(all_lanes, own.second, distance),
            __shfl_xor_sync(all_lanes, own.index, distance)};
  }

  LeastTwo lines_[2];
  float columns_[2][line];
};

struct Nominator {
  using Note = float;
  using Output = Candidates;

  template <int Count>
  __device__ __forceinline__ void take(const float (&sums)[Count], int first_center, const WarpRows<Note>& rows,
                                       const Output& output) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::size_t place = rows.first + row_of_lane(half);
      const float threshold = rows.notes[row_of_lane(half)];
      std::uint64_t within = 0;
#pragma unroll
      for (int i = 0; i < Count / 2; ++i) within |= sums[sum_of(i, half)] <= threshold ? std::uint64_t{1} << i : 0;
      if (place >= rows.end || !detail::is_finite(threshold)) within = 0;
      for (; within != 0; within &= within - 1) {
        const int slot = atomicAdd(output.counts + place, 1);
        if (slot >= Candidates::most) break;
        output.labels[place * Candidates::most + slot] =
            first_center + first_center_of_lane() + center_of(__ffsll(static_cast<long long>(within)) - 1);
      }
    }
  }

  __device__ __forceinline__ void finish(const WarpRows<Note>& /*rows*/, const CentersView<Half>& /*centers*/,
                                         const Output& /*output*/) const {}
};

/// Where several blocks share a multiprocessor, one multiplies while another ranks.
template <class Use>
auto with_shape(Tiling tiling, const Use& use) {
  switch (tiling) {
    case Tiling::few_centers:
      return use(TileShape<64, 64, 256, 2>{});
    case Tiling::few_columns:
      return use(TileShape<128, 32, 256, 2>{});
    case Tiling::kept_rows:
      return use(TileShape<128, 64, 512, 1>{});
    case Tiling::streamed_rows:
      return use(TileShape<256, 64, 256, 1>{});
    default:
      return use(TileShape<64, 32, 256, 3>{});
  }
}

/// Rows that are fetched anew for each tile of centres come in smaller tiles, so that they stay in the L2 cache.
Tiling tiling_for(Index clusters, Index columns, int shared_bytes) {
  const auto fits = [&](Tiling tiling) {
    return with_shape(tiling, [&]<class Tile>(Tile) { return int{sizeof(Stages<Tile, RowNote>)} <= shared_bytes; });
  };
  if (clusters > 128 && columns > 128 && fits(Tiling::streamed_rows)) return Tiling::streamed_rows;
  if (clusters > 64 && columns > 32 && fits(Tiling::kept_rows)) return Tiling::kept_rows;
  if (clusters > 64 && fits(Tiling::few_columns)) return Tiling::few_columns;
  return columns > 32 && fits(Tiling::few_centers) ? Tiling::few_centers : Tiling::smallest;
}

}  // namespace

Screen::Screen(const DeviceLevel& leaf, MatrixView<const Half> x, Index clusters)
    : leaf_(leaf),
      x_(x),
      clusters_(clusters),
      tiling_(tiling_for(clusters, x.columns(), CudaScope{leaf}.shared_bytes)) {}

Shape Screen::padded_centers() const {
  return with_shape(tiling_, [&](auto shape) {
    return Shape{detail::round_up(clusters_, shape.centers), detail::round_up(x_.columns(), shape.depth)};
  });
}

template <class Reader>
void Screen::run(RowList list, const CentersView<Half>& centers, const typename Reader::Note* notes,
                 typename Reader::Output output) const {
  if (list.count == 0) return;
  const CudaScope cuda{leaf_};
  with_shape(tiling_, [&]<class Tile>(Tile /*shape*/) {
    void (*const kernel)(ScreenArguments<Reader>) = screen_kernel<Tile, Reader>;
    const auto row_tiles = static_cast<unsigned>(detail::divide_up(list.count, Tile::rows));
    detail::Grid grid{.threads = Tile::threads, .shared_bytes = sizeof(Stages<Tile, typename Reader::Note>)};
    grid.blocks = std::min<int>(row_tiles, detail::resident_blocks(cuda, reinterpret_cast<const void*>(kernel), grid));
    detail::launch(cuda, kernel, grid,
                   ScreenArguments<Reader>{x_, list, centers, notes, output, row_tiles,
                                           static_cast<int>(centers.negated.rows() / Tile::centers),
                                           static_cast<int>(centers.negated.columns() / Tile::depth)});
  });
}

void Screen::judge(RowList list, const CentersView<Half>& centers, const RowNote* notes, Verdicts verdicts) const {
  run<Judge>(list, centers, notes, verdicts);
}

void Screen::nominate(RowList list, const CentersView<Half>& centers, const float* thresholds,
                      Candidates candidates) const {
  run<Nominator>(list, centers, thresholds, candidates);
}

}  // namespace metamr::kmeans::gpu
