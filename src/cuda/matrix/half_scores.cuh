#pragma once

#include "cuda/matrix/blocked_scores.cuh"
#include "metamr/detail/cuda/matrix/double_scores.cuh"
#include "metamr/detail/cuda/matrix/half_rows.cuh"

// The blocked route's first product in f16 halves. A block takes tiles of 128 rows and 128 centres, two strips of
// columns at a time. While the tensor cores multiply one step, it splits the next, which may be of its next tile.

namespace metamr::detail {

struct HalfScores {
  static constexpr int across = 128;
  static constexpr int threads = 2 * tiles::group_threads;

  PassArguments<float> pass;
  HalfTerms terms;
  RowSource<float> x;
  MatrixView<float> scores;
  int centre_tiles;

  struct Memory {
    std::byte model[3][2][2 * tiles::strip_bytes(group_centres)];
    std::byte rows[2][2][tiles::strip_bytes(across)];
    float norms[2][2][across];
  };
};

/// A step of one of a block's tiles.
struct ScoreStep {
  int tile;
  int first_row;
  int first_centre;
  int strip;

  static __device__ __forceinline__ ScoreStep first_of(const HalfScores& job, unsigned tile) {
    const int row = tile / job.centre_tiles;
    return {static_cast<int>(tile), row * HalfScores::across,
            static_cast<int>(tile - row * job.centre_tiles) * HalfScores::across, 0};
  }

  __device__ __forceinline__ bool is_real(const HalfScores& job) const { return first_row < job.x.rows; }

  __device__ __forceinline__ ScoreStep next(const HalfScores& job) const {
    if (strip + 2 < job.terms.model_strips) return {tile, first_row, first_centre, strip + 2};
    return first_of(job, tile + gridDim.x);
  }
};

/// Brings a block's operands to shared memory. Each warp splits 32 rows of one strip.
template <ScoreKind Kind>
class ScoreFeed {
 public:
  __device__ ScoreFeed(const HalfScores& job, HalfScores::Memory& memory, int warp)
      : job_(job), memory_(memory), first_row_(warp / 2 * half_rows), strip_(warp % 2) {}

  __device__ __forceinline__ void load_model(const ScoreStep& step, int stage) {
    if (step.is_real(job_)) {
      constexpr int strip_bytes = tiles::strip_bytes(group_centres);
      const std::byte* from =
          job_.terms.model +
          (Index{step.first_centre / group_centres} * job_.terms.model_strips + step.strip) * strip_bytes;
#pragma unroll
      for (int group = 0; group < 2; ++group, from += Index{job_.terms.model_strips} * strip_bytes) {
#pragma unroll
        for (int i = 0; i < 2 * strip_bytes; i += 16 * HalfScores::threads)
          tiles::start_copy<16>(memory_.model[stage][group] + i + 16 * threadIdx.x, from + i + 16 * threadIdx.x);
      }
    }
    tiles::close_copy_group();
  }

  __device__ __forceinline__ void load_rows(const ScoreStep& step) {
    const int strip = step.strip + strip_;
    rows_.load_scales(job_.terms.of_scores[strip]);
    rows_.load(job_.x, step.first_row + first_row_,
               (strip < job_.terms.strips ? strip : strip - job_.terms.strips) * strip_columns);
  }

  /// Splits the rows that were loaded last, and tells whether this lane met a misfit. `side` is the tile's for norms.
  __device__ __forceinline__ bool split(const ScoreStep& step, int stage, int side) {
    if (!step.is_real(job_)) return false;
    const bool is_beyond = step.strip + strip_ >= job_.terms.strips;
    const unsigned misfits = rows_.split<HalfScores::across, Kind == ScoreKind::dots>(
        memory_.rows[stage][strip_], first_row_, Kind == ScoreKind::scaled_distances && is_beyond);
    if constexpr (Kind == ScoreKind::distances) {
      const float norm = rows_.norm();
      norm_ = (step.strip == 0 ? 0 : norm_) + (is_beyond ? 0 : double{norm});
      memory_.norms[side][strip_][first_row_ + strip_row(tiles::lane_index() % 8)] = static_cast<float>(norm_);
    }
    return misfits != 0 && !is_beyond;
  }

 private:
  const HalfScores& job_;
  HalfScores::Memory& memory_;
  int first_row_;
  int strip_;
  StripRows<8> rows_;
  double norm_ = 0;
};

/// A warp's scores of a tile as they lie in the table: 16 centres, of which a lane has two neighbours.
struct WarpTable {
  static constexpr int count = HalfScores::across / 2;

  const HalfScores& job;
  int first_row;
  int first_centre;

  static __device__ __forceinline__ int row_of(int i, int lane) { return i / 4 * 8 + lane % 4 * 2 + i % 2; }
  static __device__ __forceinline__ int centre_of(int i, int lane) { return lane / 4 * 2 + i / 2 % 2; }

  __device__ __forceinline__ int rows() const { return job.x.rows - first_row; }
  __device__ __forceinline__ int centres() const { return static_cast<int>(job.pass.problem.k) - first_centre; }
  __device__ __forceinline__ float* at(int row, int centre) const {
    return &job.scores[first_row + row][first_centre + centre];
  }

  __device__ __forceinline__ bool is_real(int i) const {
    return row_of(i, tiles::lane_index()) < rows() && centre_of(i, tiles::lane_index()) < centres();
  }
};

/// Redoes those of a warp's scores that need it. The tile may be `is_suspect` as a whole.
template <ScoreKind Kind>
__device__ __noinline__ void mend_scores(WarpTable table, std::uint64_t doubts, bool is_suspect) {
  const HalfScores& job = table.job;
  const int lane = tiles::lane_index();
  if (is_suspect || __popc(__ballot_sync(tiles::all_lanes, __popcll(doubts) > 3)) >= tiles::warp_size / 4) {
    __syncwarp();
    score_in_double<Kind, Kind == ScoreKind::scaled_distances ? 4 : 8>(
        job.pass, job.x, table.first_row, lesser(table.rows(), HalfScores::across), table.first_centre,
        job.scores[table.first_row].data(), static_cast<int>(job.scores.stride()));
    __syncwarp();
    doubts = 0;
#pragma unroll 16
    for (int i = 0; Kind != ScoreKind::dots && i < WarpTable::count; ++i) {
      if (table.is_real(i) && is_no_distance(*table.at(WarpTable::row_of(i, lane), WarpTable::centre_of(i, lane))))
        doubts |= std::uint64_t{1} << i;
    }
  }
  if constexpr (Kind != ScoreKind::dots) {
    const auto pair_at = [&](int owner, int i) {
      const int row = WarpTable::row_of(i, owner);
      const int centre = WarpTable::centre_of(i, owner);
      return DoubtedPair<float, float>{job.x.at(table.first_row + row), table.first_centre + centre,
                                       table.at(row, centre)};
    };
    redo_distances(job.pass.problem, Kind == ScoreKind::scaled_distances, doubts, tiles::warp_size, pair_at,
                   job.pass.fault);
  }
}

template <ScoreKind Kind>
__device__ __forceinline__ void write_scores(const WarpTable& table, const float (&sums)[WarpTable::count],
                                             const float (&norms)[2][HalfScores::across], bool is_suspect) {
  if (table.centres() <= 0) return;
  const int lane = tiles::lane_index();
  const int centre = WarpTable::centre_of(0, lane);
  CentreScale scales[2];
  float floors[2];
#pragma unroll
  for (int n = 0; n < 2; ++n) {
    scales[n] = table.job.terms.centres[table.first_centre + centre + n];
    floors[n] = centre + n < table.centres() ? table.job.pass.terms.floors[table.first_centre + centre + n] : 0;
  }
  const int rows = centre < table.centres() ? table.rows() - WarpTable::row_of(0, lane) : 0;
  float* const own = table.at(WarpTable::row_of(0, lane), centre);
  const auto stride = static_cast<int>(table.job.scores.stride());
  std::uint64_t doubts = 0;
#pragma unroll
  for (int i = 0; i < WarpTable::count; i += i % 2 == 0 ? 1 : 3) {
    const int row = WarpTable::row_of(i, lane);
    const float norm = Kind == ScoreKind::distances ? norms[0][row] + norms[1][row] : 0;
    Aligned<float, 2> pair;
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      is_suspect |= !(fabsf(sums[i + 2 * n]) >= scales[n].least);
      pair.values[n] = fmaf(sums[i + 2 * n], scales[n].unit, scales[n].offset);
      if constexpr (Kind == ScoreKind::distances) pair.values[n] += norm;
      if (Kind != ScoreKind::dots &&
          is_in_doubt(Kind == ScoreKind::scaled_distances, pair.values[n], floors[n], norm) &&
          WarpTable::row_of(i, 0) < rows)
        doubts |= std::uint64_t{1} << (i + 2 * n);
    }
    if (WarpTable::row_of(i, 0) < rows)
      *reinterpret_cast<Aligned<float, 2>*>(own + WarpTable::row_of(i, 0) * stride) = pair;
  }
  if (centre + 1 >= table.centres()) doubts &= 0x3333333333333333U;
  is_suspect = __any_sync(tiles::all_lanes, is_suspect);
  if (is_suspect || __any_sync(tiles::all_lanes, doubts != 0)) mend_scores<Kind>(table, doubts, is_suspect);
}

template <ScoreKind Kind>
__global__ void __launch_bounds__(HalfScores::threads, 1) half_scores_kernel(const __grid_constant__ HalfScores job) {
  if (job.pass.is_skipped()) return;
  auto& memory = *reinterpret_cast<HalfScores::Memory*>(tiles::shared_memory());
  const int warp = tiles::warp_index();
  const int group = static_cast<unsigned>(warp) / 4;
  ScoreFeed<Kind> feed{job, memory, warp};
  ScoreStep step = ScoreStep::first_of(job, blockIdx.x);
  feed.load_model(step, 0);
  feed.load_rows(step);
  bool has_misfit = feed.split(step, 0, 0);
  feed.load_model(step.next(job), 1);
  feed.load_rows(step.next(job));
  int model_stage = 0;
  int stage = 0;
#pragma unroll 1
  for (int side = 0; step.is_real(job); side ^= 1) {
    const WarpTable table{job, step.first_row, step.first_centre + 16 * warp};
    float sums[WarpTable::count] = {};
    float terms[WarpTable::count] = {};
    bool is_suspect = false;
#pragma unroll 1
    do {
      tiles::await_copies<1>();
      tiles::publish_tiles();
      is_suspect |= __syncthreads_or(has_misfit) != 0;
      const auto start = [&]<tiles::Terms Which>() {
#pragma unroll
        for (int strip = 0; strip < 2; ++strip) {
          tiles::start_strips<Which>(terms, strip > 0, terms, strip > 0,
                                     memory.model[model_stage][group] + strip * tiles::strip_bytes(group_centres),
                                     memory.rows[stage][strip]);
        }
      };
      const auto add = [&](float factor) {
        tiles::await_products<0>();
        tiles::pin(terms);
#pragma unroll
        for (int i = 0; i < WarpTable::count; ++i) sums[i] = fmaf(terms[i], factor, sums[i]);
      };
      step = step.next(job);
      start.template operator()<tiles::Terms::crosses>();
      has_misfit = feed.split(step, stage ^ 1, step.strip == 0 ? side ^ 1 : side);
      const ScoreStep later = step.next(job);
      feed.load_rows(later);
      add(1 / tiles::low_lift);
      start.template operator()<tiles::Terms::highs>();
      feed.load_model(later, (model_stage + 2) % 3);
      add(1);
      stage ^= 1;
      model_stage = (model_stage + 1) % 3;
    } while (step.strip != 0);
    write_scores<Kind>(table, sums, memory.norms[side], is_suspect);
  }
}

}  // namespace metamr::detail
