#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "jobs/linear/factoriser.hpp"

namespace metamr::admm {

/// Gets a table in the level's memory, which may be larger than the matrix in its lower triangle.
using UseTable = const std::function<void(MatrixView<const double>)>&;

/// Collective. Sums the Gram matrix of weighted rows, or of those times the inverse of a linear::GramPass's root.
using WeightedGramPass = std::function<void(const double* divisor, UseTable use)>;

/// A Gram matrix plus a diagonal. Rank 0 factors it and solves, so all ranks get the same bits. Calls are collective.
class NewtonSystem {
 public:
  explicit NewtonSystem(const Level& level) : level_(level) {}

  /// Returns false if the sums are not finite.
  bool factor(const WeightedGramPass& pass, const std::vector<double>& diagonal);

  std::vector<double> solve(std::vector<double> b) const;

  /// The Gram matrix's diagonal.
  std::vector<double> squares() const;

 private:
  bool factor_sum(MatrixView<const double> table, const std::vector<double>& diagonal);
  void stack_diagonal(const std::vector<double>& diagonal);

  const Level& level_;
  std::vector<double> squares_;
  std::vector<double> scales_;                 ///< that give the sum a diagonal of ones
  std::unique_ptr<linear::Factoriser> plain_;  ///< of the scaled sum, if that is well conditioned
  algebra::Matrix r_{0, 0};                    ///< of the scaled sum otherwise
};

}  // namespace metamr::admm
