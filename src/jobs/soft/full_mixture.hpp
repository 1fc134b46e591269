#pragma once

#include <algorithm>

#include "jobs/algebra/dense.hpp"
#include "jobs/algebra/device.hpp"
#include "jobs/kmeans/points.hpp"
#include "jobs/soft/full_cpu.hpp"
#include "jobs/soft/full_gpu.hpp"
#include "jobs/soft/mixture.hpp"
#include "jobs/soft/shares.hpp"
#include "metamr/core/job.hpp"
#include "metamr/core/softmax.hpp"

namespace metamr::soft {

/// For each lane of each row: its offset from a point, times the root of its weight in a component if there are
/// shares. A column beyond the features counts as an offset of 1.
template <class T>
struct WriteOffsets {
  static constexpr Index lanes = 32;

  Rows<T> rows;
  const double* point;
  const double* shares;
  MatrixView<double> out;

  METAMR_HD void operator()(Index item) const {
    const Index i = item / lanes;
    const Row<T> row = rows[i];
    const double scale = shares != nullptr ? std::sqrt(row.weight * shares[i]) : 1;
    for (Index c = item % lanes; c < row.x.size(); c += lanes) out[i][c] = scale * (row.x[c] - point[c]);
    if (item % lanes == 0 && out.columns() > row.x.size()) out[i][row.x.size()] = scale;
  }
};

struct WriteLogDensity {
  MatrixView<const double> whitened;
  const double* log_peak;
  double* out;

  METAMR_HD void operator()(Index i) const {
    double distance = 0;
    for (const double value : whitened[i]) distance += value * value;
    out[i] = *log_peak - distance / 2;
  }
};

/// A value map on a tile's places that turns a row's log-densities into shares, and gives its weighted log-likelihood.
/// The scores are k × rows, so that neighbouring threads of a GPU read neighbouring cells.
struct ShareOut {
  MatrixView<double> scores;
  kmeans::RowWeights weights;
  Index first_position;
  Outputs out;

  METAMR_HD double operator()(Index i) const {
    const Index position = first_position + i;
    const auto score = [&](Index j) { return scores[j][i]; };
    const auto all = softmax(scores.rows(), score, [&](Index j, double share) {
      scores[j][i] = share;
      if (out.shares != nullptr) out.shares[position * scores.rows() + j] = share;
    });
    if (out.labels != nullptr) out.labels[position] = static_cast<std::int32_t>(all.best);
    return weights[i] * all.log_sum;
  }
};

/// The two products by cuBLAS, on the offsets from one component after another.
template <Space S, class T>
class ProductsByBlas {
  using Offsets = WriteOffsets<T>;

 public:
  ProductsByBlas(const LevelIn<S>& level, const Rows<T>& rows) : level_(level), rows_(rows) {}

  void write_log_densities(const Components<const double>& model, MatrixView<double> scores) {
    MatrixBuffer<double> whitened{level_, n_, d_, Allocation::scratch};
    for (Index j = 0; j < scores.rows(); ++j) {
      write({rows_, model.centers[j].data(), nullptr, {offsets_.data(), n_, d_}});
      algebra::multiply(level_, algebra::Factor<double>{offsets_.data()},
                        algebra::Factor<double>{model.factors[j].data(), true}, d_, 0, whitened.view());
      for_each(level_, n_, WriteLogDensity{whitened.view(), model.log_peaks.data() + j, scores[j].data()});
    }
  }

  void add_outer_products(MatrixView<const double> origins, MatrixView<const double> shares,
                          MatrixView<double> totals) {
    for (Index j = 0; j < totals.rows(); ++j) {
      write({rows_, origins[j].data(), shares[j].data(), {offsets_.data(), n_, d_ + 1}});
      algebra::multiply(level_, algebra::Factor<double>{offsets_.data(), true},
                        algebra::Factor<double>{offsets_.data()}, n_, 1,
                        MatrixView<double>{totals[j].data(), d_ + 1, d_ + 1});
    }
  }

 private:
  void write(const Offsets& offsets) { for_each(level_, n_ * Offsets::lanes, offsets); }

  const LevelIn<S>& level_;
  const Rows<T>& rows_;
  Index n_ = rows_.size();
  Index d_ = rows_.x.columns();
  Buffer<double> offsets_{level_, n_*(d_ + 1), Allocation::scratch};
};

/// A tile map into the log-likelihood, and each component's weighted sum of the outer products of (offset, 1), of which
/// the lower triangle counts.
struct FullExpectation {
  static constexpr Gives gives = Gives::totals;

  Index summed;  ///< components: all, or none if only the likelihood is wanted
  Outputs out{};

  auto job(const Level& level, const MixtureShape& shape) const {
    const bool on_host = level.space() == Space::host;
    const Index row_cells = shape.k + (on_host || shape.columns > most_fused_columns ? shape.columns : 0);
    const TileOptions tiles{.rows = std::max<Index>((Index{1} << (on_host ? 15 : 23)) / row_cells, 256),
                            .per_thread = true};
    const KeyedSum<double> products{summed, (shape.columns + 1) * (shape.columns + 1)};
    return MapReduceJob{Tiled{*this, tiles}, Several{Sum<double>{}, products}};
  }

  template <Space S, class T, class Reduce>
  void operator()(const Tile<S, Rows<T>, Reduce>& tile, const Components<const double>& model) const {
    if constexpr (S == Space::host) {
      const MatrixView<double> products = tile.totals().matrix(Part<1>{});
      tile.emit(Part<0>{}, expect_on_host(tile.level(), tile.records(), model, out, products));
    } else if (model.centers.columns() <= most_fused_columns) {
      expect(tile, model, FusedProducts<T>{tile.level(), tile.records()});
    } else {
      expect(tile, model, ProductsByBlas<S, T>{tile.level(), tile.records()});
    }
  }

  void expect(const auto& tile, const Components<const double>& model, auto products) const {
    const auto& rows = tile.records();
    MatrixBuffer<double> scores{tile.level(), model.centers.rows(), rows.size(), Allocation::scratch};
    products.write_log_densities(model, scores.view());
    const MapReduceJob share_out{ShareOut{scores.view(), kmeans::RowWeights{rows.weights}, rows.first_position, out},
                                 Sum<double>{}};
    tile.emit(Part<0>{}, share_out.accumulate(tile.level(), Indices{{0, rows.size()}}).totals().matrix()[0]);
    if (summed > 0) products.add_outer_products(model.origins, scores.view(), tile.totals().matrix(Part<1>{}));
  }
};

}  // namespace metamr::soft
