#pragma once

// Runs a matrix map that records its scores and emits given weights, and compares both products with plain loops.

#include <algorithm>
#include <cmath>
#include <vector>

#include "metamr/core/matrix_buffer.hpp"
#include "support/sparse_table.hpp"
#include "support/typed_level.hpp"

namespace test {

using metamr::MatrixView;
using metamr::part;

enum class Emits : std::uint8_t { rows, keys, both };

template <class S>
struct Recorder {
  MatrixView<const S> weights;  // for each record's index
  MatrixView<S> scores;         // for each record's position; added to, so that a second call would show
  Emits emits;

  /// Negative for a whole row of weights, and k for none.
  METAMR_HD Index key_of(Index index) const {
    return emits == Emits::rows || (emits == Emits::both && index % 5 == 0) ? -1 : index * 7 % (weights.columns() + 1);
  }

  METAMR_HD void operator()(auto& team, const auto& row, const auto& seen) const {
    team.assign(scores[row.position], scores[row.position] + seen);
    const Index key = key_of(row.index);
    if (key < 0) {
      team.emit(weights[row.index]);
    } else if (key < weights.columns()) {
      team.emit(key, weights[row.index][key]);
    }
  }
};

enum class Values : std::uint8_t {
  plain,
  scaled_columns,
  shifted,
  two_groups,
  tight_groups,
  tiny_weights,
  rare_giants,
  dwarf_rows,
  dwarf_factors
};
enum class About : std::uint8_t { zero, one_origin, own_origins };

struct TrialShape {
  Index rows = 0;
  Index k = 0;
  Index d = 0;
  Values values = Values::plain;
  About about = About::zero;
  Emits emits = Emits::rows;
  Index margin = 0;  // unused columns before each row's own
  bool is_sparse = false;
};

inline std::ostream& operator<<(std::ostream& out, const TrialShape& shape) {
  return out << shape.rows << " x " << shape.d << ", k " << shape.k << ", values " << static_cast<int>(shape.values)
             << ", about " << static_cast<int>(shape.about) << ", emits " << static_cast<int>(shape.emits)
             << ", margin " << shape.margin << (shape.is_sparse ? ", sparse" : "");
}

/// The worst errors, each as a share of the sum of its terms' sizes.
struct TrialErrors {
  double scores = 0;
  double totals = 0;
  bool repeats = true;
};

/// Rows of T, a model of S. The squares and the weights' products may be summed too.
template <template <class> class Scores, class T, class S, bool Squares, bool Products>
class Trial {
  using Kind = metamr::detail::ScoreKind;
  using Exact = std::conditional_t<std::is_same_v<S, float>, double, long double>;

 public:
  explicit Trial(const TrialShape& shape)
      : shape_(shape),
        k_(shape.k),
        d_(shape.d),
        x_(Table<double>::random(shape.rows, d_ + shape.margin)),
        matrix_(random_values<S>(k_ * d_, 5)),
        bias_(random_values<S>(kind == Kind::dots ? k_ : 0, 6)),
        scales_(random_values<S>(kind == Kind::scaled_distances ? k_ * d_ : 0, 7)),
        weights_(random_values<S>(shape.rows * k_, 8)) {
    if (shape.values >= Values::dwarf_rows) std::ranges::fill(bias_, 0);
    for (S& scale : scales_) scale = 1 + scale / 2;
    if (shape.values == Values::tiny_weights) {
      for (Index i = 0; i < std::ssize(weights_); ++i) {
        weights_[i] = static_cast<S>(std::pow(1e-30, i % k_ % 2 == 0 ? std::abs(weights_[i]) : 1 - weights_[i] / 8.0));
      }
    }
    for (Index c = 0; c < d_; ++c) shape_column(c);
    if (shape.about == About::one_origin) origin_.assign(matrix_.begin(), matrix_.begin() + d_);
    if (shape.about == About::one_origin && kind == Kind::dots) {
      for (Index c = 0; c < d_; ++c) origin_[c] = static_cast<S>(place(matrix_[c] * column_scale(c), 0, c));
    }
  }

  TrialErrors run() const {
    if (shape_.is_sparse) return run_on(sparse_form<T>(x_).spread().records(level()));
    const metamr::Dataset<T> data =
        Table<T>{x_.rows, x_.columns, {x_.x.begin(), x_.x.end()}, {x_.y.begin(), x_.y.end()}}.spread();
    metamr::Rows<T> rows = data.records(level());
    rows.x = rows.x.slice_columns({shape_.margin, d_});
    return run_on(rows);
  }

 private:
  struct Itself {
    metamr::ScoreModel<S> operator()(const metamr::ScoreModel<S>& model) const { return model; }
  };

  static constexpr Kind kind = Scores<Itself>::kind;

  double column_scale(Index c) const {
    return shape_.values == Values::scaled_columns ? std::pow(10.0, c * 5 % 13 - 6) : 1;
  }

  double place(double value, Index row, Index c) const {
    if (shape_.values == Values::shifted) return value + 1e4;
    if (shape_.values == Values::two_groups) return value + (row % 2 == 0 ? 0 : 3000);
    if (shape_.values == Values::tight_groups) return value / 1e3 + metamr::random_uniform(9, row % k_ * d_ + c);
    return value;
  }

  void shape_column(Index c) {
    const double scale = column_scale(c);
    for (Index i = 0; i < x_.rows; ++i) {
      double& x = x_.at(i, shape_.margin + c);
      if (shape_.values == Values::rare_giants && (i * 31 + c) % 397 == 96) x *= 1e12;
      if (shape_.values == Values::dwarf_rows && i % 5 != 0 && i * 7 % (k_ + 1) == 1) x *= 1e-14;
      if (shape_.values == Values::dwarf_factors && c == 0 && i % 3 == 0) x = 0;
      x = shape_.is_sparse && (i + c) % 3 == 0 ? T{} : static_cast<T>(place(x * scale, i, c));
    }
    for (Index j = 0; j < k_; ++j) {
      S& value = matrix_[j * d_ + c];
      value = static_cast<S>(kind == Kind::dots ? value / scale : place(value * scale, j, c));
      if (shape_.values == Values::dwarf_factors && c > 0 && j % 3 == 1) value *= static_cast<S>(1e-14);
      if (!scales_.empty()) scales_[j * d_ + c] /= static_cast<S>(scale * scale);
    }
  }

  auto reduce() const {
    const metamr::WeightedRows<S> rows{k_, d_};
    const metamr::WeightSums<double> sums{k_};
    const metamr::WeightedSquares<double> squares{k_, d_};
    const metamr::WeightProducts<S> products{k_, k_};
    if constexpr (Squares && Products) {
      return metamr::Several{rows, sums, squares, products};
    } else if constexpr (Squares) {
      return metamr::Several{rows, sums, squares};
    } else if constexpr (Products) {
      return metamr::Several{rows, sums, products};
    } else {
      return metamr::Several{rows, sums};
    }
  }

  template <class Records>
  TrialErrors run_on(const Records& rows) const {
    const metamr::Buffer<S> matrix{level(), matrix_};
    const metamr::Buffer<S> bias{level(), bias_};
    const metamr::Buffer<S> scales{level(), scales_};
    const metamr::Buffer<S> origin{level(), origin_};
    const metamr::Buffer<S> weights{level(), weights_};
    const MatrixView<const S> all{matrix.data(), k_, d_};
    const metamr::ScoreModel<S> model{.matrix = all,
                                      .bias = bias.view(),
                                      .scales = {scales.data(), scales_.empty() ? 0 : k_, d_},
                                      .origin = origin.view(),
                                      .origins = shape_.about == About::own_origins ? all : all.slice({})};
    const Index count = kind == Kind::none ? 0 : k_;
    metamr::Buffer<S> scores{level(), rows.size() * count};
    const Recorder<S> recorder{{weights.data(), shape_.rows, k_}, {scores.data(), rows.size(), count}, shape_.emits};
    const metamr::MapReduceJob job{metamr::Scored{Scores{Itself{}}, recorder}, reduce()};
    const auto totals = job.run(level(), rows, model);

    TrialErrors errors;
    const std::vector<S> seen = scores.to_vector();
    for (Index i = 0; i < std::ssize(seen); ++i) compare(errors.scores, seen[i], score(rows.index_at(i / k_), i % k_));
    for (Index j = 0; j < k_; ++j) compare_totals(errors.totals, recorder, totals, j);
    const auto again = job.run(level(), rows, model);
    const S* const first = totals[part<0>].data();
    errors.repeats = std::equal(first, first + k_ * d_, again[part<0>].data());
    return errors;
  }

  struct Terms {
    Exact sum = 0;
    Exact size = 0;

    void add(Exact term) {
      sum += term;
      size += std::abs(term);
    }
  };

  static void compare(double& worst, Exact found, const Terms& terms) {
    const auto error = static_cast<double>(found == terms.sum ? 0 : std::abs(found - terms.sum) / terms.size);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }

  Exact x(Index i, Index c) const { return x_.x[i * x_.columns + shape_.margin + c]; }

  Terms score(Index i, Index j) const {
    Terms terms;
    if (kind == Kind::dots) terms.add(bias_[j]);
    for (Index c = 0; c < d_; ++c) {
      const Exact own = matrix_[j * d_ + c];
      terms.add(kind == Kind::dots ? (x(i, c) - (origin_.empty() ? 0 : origin_[c])) * own
                                   : (x(i, c) - own) * (x(i, c) - own) * (scales_.empty() ? 1 : scales_[j * d_ + c]));
    }
    return terms;
  }

  template <class Result>
  void compare_totals(double& worst, const Recorder<S>& recorder, const Result& totals, Index j) const {
    const auto weight = [&](Index i, Index key) -> Exact {
      return recorder.key_of(i) < 0 || recorder.key_of(i) == key ? weights_[i * k_ + key] : 0;
    };
    const S* const origin = shape_.about == About::own_origins ? &matrix_[j * d_] : origin_.data();
    Terms sum;
    std::vector<Terms> rows(d_);
    std::vector<Terms> squares(Squares ? d_ : 0);
    std::vector<Terms> products(Products && shape_.values != Values::tiny_weights ? k_ : 0);
    for (Index i = 0; i < shape_.rows; ++i) {
      const Exact r = weight(i, j);
      if (r == 0) continue;
      sum.add(r);
      for (Index c = 0; c < d_; ++c) {
        const Exact value = x(i, c) - (shape_.about == About::zero ? 0 : origin[c]);
        rows[c].add(r * value);
        if (Squares) squares[c].add(r * value * value);
      }
      for (Index l = 0; l < std::ssize(products); ++l) products[l].add(r * weight(i, l));
    }
    compare(worst, totals[part<1>][j], sum);
    for (Index c = 0; c < d_; ++c) compare(worst, totals[part<0>][j][c], rows[c]);
    if constexpr (Squares) {
      for (Index c = 0; c < d_; ++c) compare(worst, totals[part<2>][j][c], squares[c]);
    }
    if constexpr (Products) {
      for (Index l = 0; l < std::ssize(products); ++l)
        compare(worst, totals[part<(Squares ? 3 : 2)>][j][l], products[l]);
    }
  }

  TrialShape shape_;
  Index k_;
  Index d_;
  Table<double> x_;
  std::vector<S> matrix_;
  std::vector<S> bias_;
  std::vector<S> scales_;
  std::vector<S> weights_;
  std::vector<S> origin_{};
};

/// f32's bound is the contract's. Doubles may lose 12 bits to an expansion.
template <template <class> class Scores, class T, class S = T, bool Squares = false, bool Products = Squares>
void check_products(const TrialShape& shape) {
  const double bound = std::is_same_v<S, float> ? 2e-6 : 1e-11;
  const TrialErrors errors = Trial<Scores, T, S, Squares, Products>{shape}.run();
  INFO(shape << ", kind " << static_cast<int>(Scores<int>::kind) << ", bytes " << sizeof(T) << " " << sizeof(S));
  CHECK(errors.scores <= bound);
  CHECK(errors.totals <= bound);
  CHECK(errors.repeats);
}

}  // namespace test
