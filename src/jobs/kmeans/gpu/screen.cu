#include "jobs/kmeans/gpu/screen.cuh"

#include <algorithm>
#include <type_traits>

#include "jobs/kmeans/gpu/ranking.cuh"
#include "jobs/kmeans/gpu/screen_kernel.cuh"
#include "metamr/cuda/launch.hpp"

namespace metamr::kmeans::gpu {
namespace {

/// Which of a lane's sums holds its i-th score for one of its two rows.
__device__ constexpr int sum_of(int i, int half) { return i / 2 * 4 + 2 * half + i % 2; }

__device__ __forceinline__ int first_center_of_lane() { return static_cast<int>(threadIdx.x % 4) * 2; }
__device__ __forceinline__ int row_of_lane(int half) {
  return static_cast<int>(threadIdx.x % warp_size / 4) + 8 * half;
}

struct JudgeIo {
  const RowNote* notes;
  float margin_scale;
  Verdicts verdicts;
  RowBits open;
};

template <int Centers>
class Judge {
 public:
  using Io = JudgeIo;

  struct alignas(16) Note {
    RowNote row;
    Label label;
    RowId id;
  };

  static __device__ __forceinline__ void start_fetch(Note& note, RowId row, const Io& io) {
    start_copy<sizeof note.row>(&note.row, io.notes + row);
    start_copy<sizeof note.label>(&note.label, io.verdicts.labels + row, io.verdicts.before != nullptr);
    note.id = row;
  }

  __device__ __forceinline__ void take(const float (&sums)[Centers / 2], int first_center,
                                       const WarpRows<Note>& /*rows*/, const Io& /*io*/) {
    upper_.template take<Centers / 4>([&](int i) { return sums[sum_of(i, 0)]; }, first_center);
    lower_.template take<Centers / 4>([&](int i) { return sums[sum_of(i, 1)]; }, first_center);
  }

  /// Four lanes share two rows. The even ones end up with the upper row, and the odd ones with the lower.
  __device__ __forceinline__ void finish(const WarpRows<Note>& rows, const CentersView<Half>& centers,
                                         const Io& io) const {
    const int half = static_cast<int>(threadIdx.x % 2);
    LeastTwo upper = upper_.result();
    LeastTwo lower = lower_.result();
    upper.index += first_center_of_lane();
    lower.index += first_center_of_lane();
    LeastTwo scores = either(half == 0, upper, lower);
    scores.take(from_lane(either(half == 0, lower, upper), 1));
    scores.take(from_lane(scores, 2));

    const int row = row_of_lane(half);
    if (threadIdx.x % 4 >= 2 || rows.first + row >= rows.end) return;
    const Note note = rows.notes[row];
    const Verdict verdict = judge(centers.precision, *centers.extremes, note.row, scores.least, scores.second);
    const bool open = is_open(verdict.margin);
    io.verdicts.margins[note.id] = open ? verdict.threshold : __fmul_rd(verdict.margin, io.margin_scale);
    open ? io.open.add(note.id) : io.verdicts.relabel(note.id, note.label, scores.index);
  }

 private:
  using Ranking = std::conditional_t<Centers <= 64, TaggedRanking, GridRanking>;

  /// Choosing between whole structs would put them in local memory.
  static __device__ __forceinline__ LeastTwo either(bool first, LeastTwo a, LeastTwo b) {
    return {first ? a.least : b.least, first ? a.second : b.second, first ? a.index : b.index};
  }

  static __device__ __forceinline__ LeastTwo from_lane(const LeastTwo& own, int distance) {
    return {__shfl_xor_sync(all_lanes, own.least, distance), __shfl_xor_sync(all_lanes, own.second, distance),
            __shfl_xor_sync(all_lanes, own.index, distance)};
  }

  Ranking upper_;
  Ranking lower_;
};

struct CandidateFilterIo {
  const float* thresholds;
  Candidates candidates;
};

template <int Centers>
struct CandidateFilter {
  using Io = CandidateFilterIo;
  using Note = float;

  static __device__ __forceinline__ void start_fetch(Note& note, RowId row, const Io& io) {
    start_copy<sizeof note>(&note, io.thresholds + row);
  }

  __device__ __forceinline__ void take(const float (&sums)[Centers / 2], int first_center, const WarpRows<Note>& rows,
                                       const Io& io) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::size_t place = rows.first + row_of_lane(half);
      const float threshold = rows.notes[row_of_lane(half)];
      std::uint64_t within = 0;
#pragma unroll
      for (int i = 0; i < Centers / 4; ++i) within |= sums[sum_of(i, half)] <= threshold ? std::uint64_t{1} << i : 0;
      if (place >= rows.end || !detail::is_finite(threshold)) within = 0;
      for (; within != 0; within &= within - 1) {
        const int slot = atomicAdd(io.candidates.counts + place, 1);
        if (slot >= Candidates::most) break;
        io.candidates.labels[place * Candidates::most + slot] =
            first_center + first_center_of_lane() + center_of(__ffsll(static_cast<long long>(within)) - 1);
      }
    }
  }

  __device__ __forceinline__ void finish(const WarpRows<Note>& /*rows*/, const CentersView<Half>& /*centers*/,
                                         const Io& /*io*/) const {}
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
      return use(TileShape<64, 32, 256, 4>{});
  }
}

/// Rows that are fetched anew for each tile of centres come in smaller tiles, so that they stay in the L2 cache.
Tiling tiling_for(Index clusters, Index columns, int shared_bytes) {
  const auto fits = [&](Tiling tiling) {
    return with_shape(tiling, [&]<class Tile>(Tile) {
      return int{sizeof(Stages<Tile, typename Judge<Tile::centers>::Note>)} <= shared_bytes;
    });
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
    return Shape{round_up(clusters_, shape.centers), round_up(x_.columns(), shape.depth)};
  });
}

template <template <int> class ReaderOf, class Io>
void Screen::run(RowList list, const CentersView<Half>& centers, const Io& io) const {
  if (list.count == 0) return;
  const CudaScope cuda{leaf_};
  with_shape(tiling_, [&]<class Tile>(Tile /*shape*/) {
    using Reader = ReaderOf<Tile::centers>;
    void (*const kernel)(ScreenArguments<Reader>) = screen_kernel<Tile, Reader>;
    const auto row_tiles = static_cast<unsigned>(divide_up(list.count, Tile::rows));
    LaunchShape grid{.threads = Tile::threads, .shared_bytes = sizeof(Stages<Tile, typename Reader::Note>)};
    grid.blocks = std::min<int>(row_tiles, resident_blocks(cuda, reinterpret_cast<const void*>(kernel), grid));
    launch(cuda, kernel, grid,
           ScreenArguments<Reader>{x_, list, centers, io, row_tiles,
                                   static_cast<int>(centers.negated.rows() / Tile::centers),
                                   static_cast<int>(centers.negated.columns() / Tile::depth)});
  });
}

void Screen::judge(RowList list, const CentersView<Half>& centers, const RowNote* notes, float margin_scale,
                   Verdicts verdicts, RowBits open) const {
  run<Judge>(list, centers, JudgeIo{notes, margin_scale, verdicts, open});
}

void Screen::find_candidates(RowList list, const CentersView<Half>& centers, const float* thresholds,
                             Candidates candidates) const {
  run<CandidateFilter>(list, centers, CandidateFilterIo{thresholds, candidates});
}

}  // namespace metamr::kmeans::gpu
