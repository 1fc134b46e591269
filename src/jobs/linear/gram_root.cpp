#include "jobs/linear/gram_root.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/linear/direct.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::linear {
namespace {

/// Factors the matrix with its diagonal raised by the share `shift`, or by as much more as its rounding demands.
/// Returns that share, or infinity if none will do. A column without a length gets zeros.
double shifted_cholesky(const algebra::Matrix& gram, double shift, algebra::Matrix& r) {
  constexpr double most_shift = 1e-9;
  const Index size = gram.rows();
  std::vector<double> lengths(size);
  std::vector<double> scales(size);
  for (Index j = 0; j < size; ++j) {
    if (!std::isfinite(gram(j, j))) return HUGE_VAL;
    if (!std::isnormal(gram(j, j))) continue;
    lengths[j] = std::sqrt(gram(j, j));
    scales[j] = 1 / lengths[j];
  }
  r = {size, size};
  while (shift <= most_shift) {
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i < j; ++i) r(i, j) = gram(i, j) * scales[i] * scales[j];
      r(j, j) = 1 + shift;
    }
    if (algebra::cholesky(r)) {
      for (Index j = 0; j < size; ++j) {
        for (Index i = 0; i <= j; ++i) r(i, j) *= lengths[j];
      }
      return shift;
    }
    shift = std::max(8 * shift, epsilon * static_cast<double>(size));
  }
  return HUGE_VAL;
}

}  // namespace

std::optional<GramRoot> refined_root(const Level& level, const algebra::Matrix& gram, const GramPass& pass,
                                     RunAlgebra run) {
  const bool is_first = level.rank() == 0;
  const algebra::BlasThreads blas{gram.rows() <= small_matrix ? 1 : level.threads()};
  GramRoot root;
  const double least_shift = epsilon * static_cast<double>(std::max<Index>(gram.rows(), 16));
  double shift = HUGE_VAL;
  if (is_first) run([&] { shift = shifted_cholesky(gram, least_shift, root.r); });
  broadcast(level, shift);
  if (std::isinf(shift)) return std::nullopt;
  Index size = gram.rows();
  broadcast(level, size);
  if (!is_first) root.r = {size, size};
  for (Index j = 0; j < size; ++j) {
    if (root.r(j, j) == 0) root.r(j, j) = 1;
  }
  Buffer<double> rough{level, size * size, Allocation::scratch};
  broadcast_bytes(level, root.r.data(), rough.bytes());
  rough.assign({root.r.data(), static_cast<std::size_t>(rough.size())});

  const algebra::Matrix second = pass(rough.data());
  const auto refine = [&] {
    algebra::Matrix fine{0, 0};
    root.floor = std::sqrt(shift * std::max(shifted_cholesky(second, 0, fine), epsilon));
    if (!std::isinf(root.floor)) algebra::triangular_multiply(fine, root.r);
  };
  if (is_first && !run(refine)) root.floor = HUGE_VAL;
  broadcast(level, root.floor);
  if (std::isinf(root.floor)) return std::nullopt;
  return root;
}

algebra::Matrix gram_on_host(const Level& level, MatrixView<const double> table, Index size) {
  if (level.rank() != 0) return {0, 0};
  constexpr Index cell = sizeof(double);
  algebra::Matrix gram{size, size};
  level.backend().copy_rows(
      {reinterpret_cast<std::byte*>(gram.data()), size, size * cell},
      {reinterpret_cast<const std::byte*>(table.data()), size, size * cell, table.columns() * cell});
  level.fence();
  return gram;
}

void move_last_to_front(algebra::Matrix& gram) {
  const Index last = gram.rows() - 1;
  if (last < 0) return;
  const std::vector<double> moved(&gram(0, last), &gram(0, last) + gram.rows());
  for (Index j = last; j > 0; --j) {
    std::copy_n(&gram(0, j - 1), j, &gram(1, j));
    gram(0, j) = moved[j - 1];
  }
  gram(0, 0) = moved[last];
}

}  // namespace metamr::linear
