#pragma once

#include "parts/column_scales.cuh"
#include "parts/device_array.cuh"
#include "problem.cuh"

// Random problems to check and time.

namespace matrix_map {

enum class Values { normal, positive, scaled_columns, shifted, sparse, constant, tiny_weights };

struct SampleSpec {
  std::int64_t rows;
  int d, k;
  Values values = Values::normal;
  int padding = 0;  ///< Floats before the first row and between rows, all NaN.
};

/// In (0, 1], from SplitMix64.
__device__ inline float uniform(std::uint64_t index, unsigned stream) {
  std::uint64_t z = (index * 16 + stream + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30U) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27U) * 0x94d049bb133111ebU;
  return static_cast<float>((z >> 40U) + 1) * 0x1p-24F;
}

__device__ inline float draw(const SampleSpec& spec, std::int64_t index, unsigned stream, float column_size) {
  const float u = uniform(index, stream), v = uniform(index, stream + 1);
  const float normal = sqrtf(-2 * logf(u)) * cospif(2 * v);
  switch (spec.values) {
    case Values::positive:
      return u;
    case Values::scaled_columns:
      return normal * column_size;
    case Values::shifted:
      return normal + 1e4F;
    case Values::sparse:
      return v < 0.8F ? 0 : u;
    case Values::constant:
      return 0.7F;
    default:
      return normal;
  }
}

static __global__ void fill_sample(SampleSpec spec, Score score, float* x, int* labels, float* model, float* bias) {
  const std::int64_t i = blockIdx.x * std::int64_t{blockDim.x} + threadIdx.x;
  const int c = static_cast<int>(i % spec.d);
  const float size = exp10f(static_cast<float>(c * 5 % 13 - 6));
  if (i < spec.rows * spec.d) x[i / spec.d * (spec.d + spec.padding) + c] = draw(spec, i, 0, size);
  if (i < spec.rows) labels[i] = min(static_cast<int>(uniform(i, 2) * spec.k), spec.k - 1);
  if (i < spec.k) bias[i] = uniform(i, 3) - 0.5F;
  if (i >= spec.k * spec.d) return;
  model[i] = score == Score::dots ? draw(spec, i, 4, 1 / size) * rsqrtf(spec.d) : draw(spec, i, 4, size);
}

/// Writes its scores out and ignores them, so that each product is checked alone.
template <Score Kind>
struct Probe {
  static constexpr Score score = Kind;
  float* scores;
  int k;
  Values values;

  __device__ float weight(std::int64_t row, int center) const {
    const float u = uniform(row * k + center, 6);
    if (values == Values::constant) return 0.3F;
    if (values == Values::normal) return u - 0.5F;
    if (values != Values::tiny_weights) return u;
    // From 1e-30 to 1: by centre for the even ones, and by row for the odd ones.
    return ldexpf(1 + u, -1 - static_cast<int>(center % 2 == 0 ? 99 * center / k : 99 * uniform(row * k + center, 7)));
  }

  template <class Row>
  __device__ Row operator()(const Row& row, const Record& record) const {
    return row.map([&](float value, int j) {
      if (record.present && j < k) scores[record.index * k + j] = value;
      return j < k ? weight(record.index, j) : NAN;
    });
  }
};

struct Sample {
  DeviceArray<float> x, model, bias;
  DeviceArray<int> labels, assignments;
  DeviceArray<double> totals;
  DeviceArray<ColumnScale> columns{0};
  Problem problem;

  Sample(const SampleSpec& spec, Score score)
      : x(spec.rows * (spec.d + spec.padding)),
        model(spec.k * spec.d),
        bias(spec.k),
        labels(spec.rows),
        assignments(spec.rows),
        totals(spec.k * (spec.d + 1)) {
    float* first = x.data() + spec.padding;
    const auto blocks = static_cast<unsigned>(std::max<std::int64_t>(spec.rows, spec.k) * spec.d / 256 + 1);
    fill_sample<<<blocks, 256>>>(spec, score, first, labels.data(), model.data(), bias.data());
    problem = {.x = first,
               .rows = spec.rows,
               .stride = spec.d + spec.padding,
               .d = spec.d,
               .k = spec.k,
               .model = model.data(),
               .bias = bias.data(),
               .totals = totals.data()};
    columns = scale_columns(problem);
    problem.columns = columns.data();
  }
};

}  // namespace matrix_map
