#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/options.hpp"

namespace metamr::cli {

/// A synthetic table. Each row depends only on the options and its number, so any rank or thread can make it.
class Synthetic {
 public:
  explicit Synthetic(const GenerateCommand& options);

  /// The features, and the target or label if there is one.
  Index width() const { return columns_ + (kind_ == DataKind::blobs ? 0 : 1); }
  std::vector<std::string> names() const;
  void fill(Index row, std::span<double> cells) const;

  /// The coefficients, or the centres one after another.
  const std::vector<double>& truth() const { return truth_; }
  double intercept() const { return intercept_; }

 private:
  DataKind kind_;
  Index columns_;
  Index centers_;
  double noise_;
  std::uint64_t row_seed_;
  std::vector<double> truth_;
  double intercept_ = 0;
};

}  // namespace metamr::cli
