#pragma once

#include "parts/device_array.cuh"
#include "parts/tile.cuh"
#include "problem.cuh"

namespace matrix_map {

/// A score is product × factor + offset, plus the row's squared norm if it is a distance.
struct alignas(8) ScoreTerms {
  float factor, offset;
};

/// The columns t, t + 4, t + 8 and t + 12 that a quad's lane t splits. For dots the origins are scaled.
struct alignas(16) LaneColumns {
  float scales[4], origins[4];
};

/// The model, padded with zeros to `centers` × `columns`. Piece p of centre j is at p × centers + j: it holds
/// the high halves of 8 columns if p is even, and their low halves next.
struct SplitModel {
  Piece* pieces;
  ScoreTerms* terms;
  LaneColumns* lanes;  ///< A quad's for each 16 columns.
  int centers, columns;
  bool in_fours;  ///< Whether each 16 centres are reordered so that a lane's scores are of four adjacent ones.
};

inline constexpr int split_model_threads = 256;

/// A block for each centre. Takes the columns' origins and scales out of the model, and scales it into f16's range.
static __global__ void split_model(Problem p, Score score, SplitModel out) {
  const int j = static_cast<int>(blockIdx.x);
  const int thread = static_cast<int>(threadIdx.x);
  const int d = j < p.k ? p.d : 0;
  const bool dots = score == Score::dots;
  const float* center = p.model + static_cast<std::int64_t>(j) * p.d;
  const auto coefficient = [&](int c) {
    return (dots ? center[c] : -2 * (center[c] - p.columns[c].origin)) / p.columns[c].scale;
  };

  float largest = 0;
  double offset = dots && p.bias != nullptr && thread == 0 && j < p.k ? p.bias[j] : 0;
  for (int c = thread; c < d; c += split_model_threads) {
    const double w = center[c], origin = p.columns[c].origin;
    largest = fmaxf(largest, fabsf(coefficient(c)));
    offset += dots ? w * origin : (w - origin) * (w - origin);
  }

  __shared__ float all_largest[split_model_threads];
  __shared__ double all_offsets[split_model_threads];
  all_largest[thread] = largest;
  all_offsets[thread] = offset;
  for (int step = split_model_threads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (thread >= step) continue;
    all_largest[thread] = fmaxf(all_largest[thread], all_largest[thread + step]);
    all_offsets[thread] += all_offsets[thread + step];
  }
  __syncthreads();

  const HalfScale scale(all_largest[0]);
  if (thread == 0) out.terms[j] = {scale.inverse, static_cast<float>(all_offsets[0])};
  const int place = out.in_fours ? j / 16 * 16 + j / 2 % 2 * 8 + j / 4 % 4 * 2 + j % 2 : j;
  for (int c = thread; c < out.columns; c += split_model_threads) {
    const float value = c < d ? coefficient(c) * scale.factor : 0;
    const __half high = __float2half_rn(value);
    Piece* piece = out.pieces + c / 8 * 2 * out.centers + place;
    reinterpret_cast<__half*>(piece)[half_place(c % 8)] = high;
    reinterpret_cast<__half*>(piece + out.centers)[half_place(c % 8)] = __float2half_rn(value - __half2float(high));
    if (j > 0) continue;
    const ColumnScale column = c < d ? p.columns[c] : ColumnScale{};
    LaneColumns& own = out.lanes[c / 16 * 4 + c % 4];
    own.scales[c / 4 % 4] = column.scale;
    own.origins[c / 4 % 4] = dots ? column.origin * column.scale : column.origin;
  }
}

/// The memory of a `SplitModel`.
class ModelSplitter {
 public:
  ModelSplitter(int centers, int columns, bool in_fours)
      : pieces_(static_cast<std::size_t>(columns) / 4 * centers),
        terms_(centers),
        lanes_(columns / 4),
        model_{pieces_.data(), terms_.data(), lanes_.data(), centers, columns, in_fours} {}

  SplitModel launch(const Problem& p, Score score) const {
    split_model<<<model_.centers, split_model_threads>>>(p, score, model_);
    return model_;
  }

 private:
  DeviceArray<Piece> pieces_;
  DeviceArray<ScoreTerms> terms_;
  DeviceArray<LaneColumns> lanes_;
  SplitModel model_;
};

}  // namespace matrix_map
