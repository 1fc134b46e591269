#include "jobs/soft/full_cpu.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/vector_width.hpp"

namespace metamr::soft {
namespace {

/// A tile's tables, with a column for each row, so that every loop is along a long run of memory.
class TransposedTile {
 public:
  template <class T>
  TransposedTile(const Level& level, const Rows<T>& rows, Index k)
      : n_(rows.size()), d_(rows.x.columns()), cells_(level, 3 * d_ + k + 5, n_, Allocation::scratch) {
    for (Index i = 0; i < n_; ++i) {
      weights_[i] = rows.weights != nullptr ? rows.weights[i] : 1;
      for (Index c = 0; c < d_; ++c) x_[c][i] = rows.x[i][c];
    }
  }

  void write_log_densities(const Components<const double>& model) {
    for (Index j = 0; j < shares_.rows(); ++j) {
      write_offsets(model.centers[j]);
      const MatrixView<double> whitened = scaled_.slice({0, d_});
      algebra::multiply<double>({model.factors[j].data()}, {offsets_.data()}, d_, 0, whitened);
      std::ranges::fill(shares_[j], model.log_peaks[j]);
      for (Index c = 0; c < d_; ++c) write(shares_[j], shares_[j] - 0.5 * square(whitened[c]));
    }
  }

  /// Turns the log-densities into shares, and returns the weighted log-likelihood.
  double share_out(Outputs out, Index first_position) {
    const Index k = shares_.rows();
    write(tops_, shares_[0]);
    for (Index j = 1; j < k; ++j) write(tops_, max(tops_, shares_[j]));
    for (Index j = k - 1; out.labels != nullptr && j >= 0; --j) {
      for (Index i = 0; i < n_; ++i) {
        if (shares_[j][i] == tops_[i]) out.labels[first_position + i] = static_cast<std::int32_t>(j);
      }
    }
    std::ranges::fill(sums_, 0);
    for (Index j = 0; j < k; ++j) {
      write(shares_[j], shares_from(ScoreRow<double>{shares_[j].data(), n_} - tops_));
      write(sums_, sums_ + shares_[j]);
    }
    double likelihood = 0;
    for (Index i = 0; i < n_; ++i) {
      likelihood += weights_[i] * (tops_[i] + std::log(sums_[i]));
      for (Index j = 0; out.shares != nullptr && j < k; ++j)
        out.shares[(first_position + i) * k + j] = shares_[j][i] / sums_[i];
      weights_[i] /= sums_[i];
    }
    return likelihood;
  }

  void add_outer_products(MatrixView<const double> origins, MatrixView<double> products) {
    std::ranges::fill(offsets_[d_], 1);
    for (Index j = 0; j < products.rows(); ++j) {
      write_offsets(origins[j]);
      write(scaled_[d_], weights_ * shares_[j]);
      for (Index c = 0; c < d_; ++c) write(scaled_[c], scaled_[d_] * offsets_[c]);
      algebra::multiply<double>({scaled_.data()}, {offsets_.data(), true}, n_, 1, {products[j].data(), d_ + 1, d_ + 1});
    }
  }

 private:
  static METAMR_HOST_INLINE void write(View<double> to, const auto& row) {
    METAMR_VECTOR_LOOP
    for (Index i = 0; i < to.size(); ++i) to[i] = row[i];
  }

  void write_offsets(View<const double> point) {
    for (Index c = 0; c < d_; ++c) write(offsets_[c], x_[c] - point[c]);
  }

  Index n_;
  Index d_;
  MatrixBuffer<double> cells_;
  View<double> weights_ = cells_.view()[0];  ///< over the sums, once those are known
  View<double> tops_ = cells_.view()[1];
  View<double> sums_ = cells_.view()[2];
  MatrixView<double> x_ = cells_.view().slice({3, d_});
  MatrixView<double> offsets_ = cells_.view().slice({3 + d_, d_ + 1});
  MatrixView<double> scaled_ = cells_.view().slice({4 + 2 * d_, d_ + 1});
  MatrixView<double> shares_ = cells_.view().slice({5 + 3 * d_, cells_.rows() - 5 - 3 * d_});
};

double expect_tile(TransposedTile& tile, Index first_position, const Components<const double>& model, Outputs out,
                   MatrixView<double> products) {
  double likelihood = 0;
  with_widest_vectors([&](auto /*bytes*/) {
    tile.write_log_densities(model);
    likelihood = tile.share_out(out, first_position);
    tile.add_outer_products(model.origins, products);
  });
  return likelihood;
}

}  // namespace

template <class T>
double expect_on_host(const Level& level, const Rows<T>& rows, const Components<const double>& model, Outputs out,
                      MatrixView<double> products) {
  TransposedTile tile{level, rows, model.centers.rows()};
  return expect_tile(tile, rows.first_position, model, out, products);
}

template double expect_on_host(const Level&, const Rows<float>&, const Components<const double>&, Outputs,
                               MatrixView<double>);
template double expect_on_host(const Level&, const Rows<double>&, const Components<const double>&, Outputs,
                               MatrixView<double>);

}  // namespace metamr::soft
