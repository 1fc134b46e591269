#pragma once

// Runs a matrix map that records its scores and emits given weights, and compares both products with plain loops.

#include <algorithm>
#include <vector>

#include "matrix/exact_products.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "support/sparse_table.hpp"
#include "support/typed_level.hpp"

namespace test {

using metamr::part;

template <class S>
struct Recorder {
  MatrixView<const S> weights;  // for each record's index
  MatrixView<S> scores;         // for each record's position; added to, so that a second call would show
  Emits emits;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& seen) const {
    team.assign(scores[row.position], scores[row.position] + seen);
    const Index key = emitted_key(emits, row.index, weights.columns());
    if (key < 0) {
      team.emit(weights[row.index]);
    } else if (key < weights.columns()) {
      team.emit(key, weights[row.index][key]);
    }
  }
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

 public:
  explicit Trial(const TrialShape& shape)
      : shape_(shape), k_(shape.k), d_(shape.d), exact_(shape, kind, std::is_same_v<T, float>) {}

  TrialErrors run() const {
    const Table<double>& x = exact_.x;
    if (shape_.is_sparse) return run_on(sparse_form<T>(x).spread().records(level()));
    const metamr::Dataset<T> data =
        Table<T>{x.rows, x.columns, {x.x.begin(), x.x.end()}, {x.y.begin(), x.y.end()}}.spread();
    metamr::Rows<T> rows = data.records(level());
    rows.x = rows.x.slice_columns({shape_.margin, d_});
    return run_on(rows);
  }

 private:
  struct Itself {
    metamr::ScoreModel<S> operator()(const metamr::ScoreModel<S>& model) const { return model; }
  };

  static constexpr Kind kind = Scores<Itself>::kind;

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
    const metamr::Buffer<S> matrix{level(), exact_.matrix};
    const metamr::Buffer<S> bias{level(), exact_.bias};
    const metamr::Buffer<S> scales{level(), exact_.scales};
    const metamr::Buffer<S> origin{level(), exact_.origin};
    const metamr::Buffer<S> weights{level(), exact_.weights};
    const MatrixView<const S> all{matrix.data(), k_, d_};
    const metamr::ScoreModel<S> model{.matrix = all,
                                      .bias = bias.view(),
                                      .scales = {scales.data(), exact_.scales.empty() ? 0 : k_, d_},
                                      .origin = origin.view(),
                                      .origins = shape_.about == About::own_origins ? all : all.slice({})};
    const Index count = kind == Kind::none ? 0 : k_;
    metamr::Buffer<S> scores{level(), rows.size() * count};
    const Recorder<S> recorder{{weights.data(), shape_.rows, k_}, {scores.data(), rows.size(), count}, shape_.emits};
    const metamr::MapReduceJob job{metamr::Scored{Scores{Itself{}}, recorder}, reduce()};
    const auto totals = job.run(level(), rows, model);

    TrialErrors errors;
    const std::vector<S> seen = scores.to_vector();
    errors.scores = exact_.score_error({seen.data(), rows.size(), count}, [&](Index i) { return rows.index_at(i); });
    FoundTotals<S> found{.rows = totals[part<0>], .sums = totals[part<1>]};
    if constexpr (Squares) found.squares = totals[part<2>];
    if constexpr (Products) found.products = totals[part<(Squares ? 3 : 2)>];
    errors.totals = exact_.total_error(found);
    const auto again = job.run(level(), rows, model);
    const S* const first = totals[part<0>].data();
    errors.repeats = std::equal(first, first + k_ * d_, again[part<0>].data());
    return errors;
  }

  TrialShape shape_;
  Index k_;
  Index d_;
  ExactProducts<S> exact_;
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
