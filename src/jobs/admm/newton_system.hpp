#pragma once

#include <vector>

#include "jobs/linear/gram_root.hpp"

namespace metamr::admm {

/// A Gram matrix plus a diagonal. Rank 0 factors it and solves, so all ranks get the same bits. Calls are collective.
class NewtonSystem {
 public:
  explicit NewtonSystem(const Level& level) : level_(level) {}

  /// `pass` takes a null root too. Returns false if the sums are not finite.
  bool factor(const linear::GramPass& pass, const std::vector<double>& diagonal);

  std::vector<double> solve(std::vector<double> b) const;

  /// The Gram matrix's diagonal.
  std::vector<double> squares() const;

 private:
  bool factor_sum(const algebra::Matrix& gram, const std::vector<double>& diagonal);
  void stack_diagonal(const std::vector<double>& diagonal);

  const Level& level_;
  std::vector<double> squares_;
  std::vector<double> scales_;  ///< that give the sum a diagonal of ones
  algebra::Matrix r_{0, 0};     ///< of the scaled sum
};

}  // namespace metamr::admm
