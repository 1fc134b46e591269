#pragma once

#include <vector>

#include "metamr/iterate/setting.hpp"
#include "metamr/jobs/admm_terms.hpp"

namespace metamr::admm {

/// Those of the shipped jobs.
template <Space S>
detail::AdmmTerms terms_for(AdmmLoss loss, ElasticNet penalty);

/// The collective stages of a fit, compiled once for each kind of memory and of rows.
template <Space S, class T, class Matrix>
struct Stages {
  /// The model has only its coefficients and intercept.
  static AdmmFit solve(const LevelIn<S>& level, const Dataset<T, Matrix>& data, const detail::AdmmTerms& terms,
                       const AdmmOptions& options, const std::vector<Setting>& settings);

  /// From each row's score, in the level's memory.
  static AdmmScore judge(const LevelIn<S>& level, const Dataset<T, Matrix>& data, const detail::AdmmTerms& terms,
                         View<const double> scores);
};

#define METAMR_ADMM_STAGES(S)                                    \
  template detail::AdmmTerms terms_for<S>(AdmmLoss, ElasticNet); \
  template struct Stages<S, float, MatrixView<const float>>;     \
  template struct Stages<S, double, MatrixView<const double>>;   \
  template struct Stages<S, float, SparseMatrixView<float>>;     \
  template struct Stages<S, double, SparseMatrixView<double>>

}  // namespace metamr::admm
