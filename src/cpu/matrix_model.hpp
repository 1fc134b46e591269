#pragma once

#include <algorithm>

#include "cpu/matrix_products.hpp"
#include "cpu/matrix_tuning.hpp"
#include "cpu/matrix_vectors.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/detail/cpu/chains.hpp"
#include "metamr/detail/job/score_terms.hpp"

namespace metamr::detail {

/// A matrix map's model as a pass over dense rows reads it. Plain distances to many centres are expanded into dot
/// products. Scaled ones never are: their expansion would save only one instruction in three.
template <class S>
class PackedModel {
 public:
  PackedModel(const HostLevel& level, const MatrixProblem<S>& problem)
      : problem_(problem),
        expands_(problem.kind == ScoreKind::distances && problem.k > matrix_tuning::most_direct_centres &&
                 problem.d > matrix_tuning::most_direct_columns && problem.row_count > matrix_tuning::most_direct_rows),
        has_origins_(problem.model.origins.rows() > 0 && problem.sums_features()),
        product_{.kind = expands_ ? ScoreKind::dots : problem.kind, .matrix = Panels<S>::shaped(problem.k, problem.d)},
        panels_(level, ScoreTerms<S>::factor_rows(problem) * product_.matrix.size(), Allocation::scratch),
        padded_k_(round_up(problem.k, vector_lanes<S>())),
        vectors_(level, 2 * padded_k_ + problem.d, Allocation::scratch),
        term_cells_(level, expands_ || has_origins_ ? ScoreTerms<S>::cells(problem, problem.d) : 0,
                    Allocation::scratch) {
    const ScoreModel<S>& model = problem.model;
    std::fill_n(vectors_.data(), vectors_.size(), S{});
    std::copy(model.bias.begin(), model.bias.end(), offsets());
    const S* const zeros = vectors_.data() + 2 * padded_k_;
    frame_ = model.origin.empty() ? zeros : model.origin.data();
    shift_ = problem.kind == ScoreKind::dots ? frame_ : zeros;
    if (expands_ || has_origins_) find_terms(level);
    if (problem.kind != ScoreKind::none) pack(level);
  }

  bool expands() const { return expands_; }
  const ScoreProduct<S>& product() const { return product_; }

  /// The first product is of x − shift, and the second of x − frame.
  View<const S> shift() const { return {shift_, problem_.d}; }
  View<const S> frame() const { return {frame_, problem_.d}; }

  /// As in ScoreTerms, and padded to whole vectors.
  const S* floors() const { return vectors_.data() + padded_k_; }

  /// As in ScoreTerms, or null if no centre has an origin of its own.
  const S* far() const { return has_origins_ ? terms_.far : nullptr; }
  bool is_far(Index j) const { return has_origins_ && terms_.far[j] != 0; }

  /// The point about which a centre's totals are summed.
  const S* about(Index j) const { return is_far(j) ? problem_.model.origins[j].data() : frame_; }

 private:
  S* offsets() { return vectors_.data(); }

  void find_terms(const HostLevel& level) {
    terms_ = ScoreTerms<S>::in(term_cells_.data(), problem_, problem_.d);
    for (Index c = 0; c < problem_.d; ++c) {
      terms_.shift[c] = shift_of(problem_, c);
      terms_.frame[c] = frame_of(problem_, c, terms_.shift[c]);
    }
    on_shares(task_count(level, problem_.k, 4 * problem_.d), problem_.k, [&](Extent centres) {
      const MatrixProblem<S> problem = problem_;  // copies, which stores to the factors leave alone
      const ScoreTerms<S> terms = terms_;
      for (Index j = centres.first; j < centres.end(); ++j) {
        CentreTerms<S> centre;
        for (Index c = 0; c < problem.d; ++c) centre.add(problem, terms, j, c, terms.shift[c]);
        centre.finish(problem, terms, j);
      }
    });
    frame_ = terms_.frame;
    if (!expands_) return;
    shift_ = terms_.shift;
    std::copy_n(terms_.offsets, problem_.k, offsets());
    std::copy_n(terms_.floors, problem_.k, offsets() + padded_k_);
  }

  void pack(const HostLevel& level) {
    Panels<S>& matrix = product_.matrix;
    matrix.cells = panels_.data();
    Panels<S> scales = matrix;
    scales.cells += matrix.size();
    product_.scales = scales.cells;
    product_.offsets = offsets();
    on_shares(task_count(level, matrix.count(), matrix.width * matrix.d), matrix.count(), [&](Extent part) {
      matrix.pack(expands_ ? MatrixView<const S>{terms_.factors} : problem_.model.matrix, part);
      if (problem_.kind == ScoreKind::scaled_distances) scales.pack(problem_.model.scales, part);
    });
  }

  const MatrixProblem<S>& problem_;
  bool expands_;
  bool has_origins_;
  ScoreProduct<S> product_;
  Buffer<S> panels_;
  Index padded_k_;
  Buffer<S> vectors_;  ///< offsets, floors, and a row of zeros
  Buffer<S> term_cells_;
  ScoreTerms<S> terms_{};
  const S* shift_ = nullptr;
  const S* frame_ = nullptr;
};

}  // namespace metamr::detail
