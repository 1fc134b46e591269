#pragma once

// What the code in the manual takes for granted. It is compiled, but never linked.

#include <vector>

#include "metamr/jobs/admm_terms.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/dispatch.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/linear_gradient.hpp"
#include "metamr/jobs/matrix_product.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/one_versus_rest.hpp"
#include "metamr/jobs/pca.hpp"
#include "metamr/jobs/split_softmax.hpp"
#include "metamr/metamr.hpp"

namespace metamr {
using Cuda = Cpu;  // they are used alike, and this needs no nvcc
}  // namespace metamr

struct MyMap {
  double operator()(const metamr::Row<float>& row, metamr::View<const float> w) const;
};

struct MyGradient {
  void operator()(auto& team, const auto& row, const auto& w) const { team.emit(row.y * w); }
};

struct MyPairs {
  void operator()(auto& out, const metamr::Entry<double>& entry) const { out.emit(entry.key, entry.value); }
};

using Huber = metamr::SquaredLoss;
using NotNegative = metamr::ElasticNet;

extern const metamr::Ranks<metamr::Cpu> cluster, level;
extern const metamr::RankGrid<> grid;
extern const metamr::Dataset<float> data, points, labelled;
extern const metamr::Arrays<float> arrays, arrays_on_rank_0;
extern const metamr::MapReduceJob<MyGradient, metamr::VectorSum<float>> job;
extern const metamr::MapReduceJob<MyPairs, metamr::ByKey<metamr::Sum<double>>> pairs_job;
extern const metamr::Descent update;
extern const metamr::LoopOptions options;
extern metamr::Buffer<float> w, state, velocity, errors, own, all;
extern metamr::KeyTable<double> scores;
extern const metamr::View<double> array, values;
extern const metamr::View<metamr::Index> indices;
extern const metamr::MatrixView<const float> a, b;
extern const metamr::MatrixView<float> c;
extern const metamr::Index n, k, d, size;
extern const double rate;

double distance(const metamr::KeyTable<double>& next, const metamr::KeyTable<double>& last);
double held_out_loss(const metamr::Buffer<float>& weights);
void apply(metamr::View<const double> sums);
void queue_upper_half(const auto& tile);
void queue_lower_half(const auto& tile);
