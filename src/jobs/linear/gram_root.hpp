#pragma once

#include <functional>
#include <optional>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/level.hpp"

// The R factor of a tall matrix X from two Gram matrices: shifted CholeskyQR. The first, with its diagonal raised, has
// a rough factor. X over that is so much better conditioned that its own Gram matrix keeps what the first has lost.

namespace metamr::linear {

struct GramRoot {
  algebra::Matrix r{0, 0};  ///< only on rank 0
  double floor = 0;         ///< the most that the shifts add to a singular value, for columns of length 1
};

/// Collective. Gives rank 0 the upper triangle of the Gram matrix of X·root⁻¹. The root is in the level's memory.
using GramPass = std::function<algebra::Matrix(const double* root)>;

/// Local. Runs some algebra, and tells whether it has finished.
using RunAlgebra = bool (*)(const std::function<void()>& work);

inline bool run_to_end(const std::function<void()>& work) {
  work();
  return true;
}

/// Collective. `gram` is the upper triangle of X's own, and is read on rank 0. Nothing if either is not finite, or if
/// `run` gives up.
std::optional<GramRoot> refined_root(const Level& level, const algebra::Matrix& gram, const GramPass& pass,
                                     RunAlgebra run = run_to_end);

/// Local, and blocks. The leading part of a table that `add_gram` has filled, as an upper triangle; only for rank 0.
algebra::Matrix gram_on_host(const Level& level, MatrixView<const double> table, Index size);

/// Makes an upper triangle's last column its first.
void move_last_to_front(algebra::Matrix& gram);

}  // namespace metamr::linear
