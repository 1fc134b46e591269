#pragma once

#include <span>
#include <vector>

#include "metamr/core/level.hpp"
#include "metamr/core/record.hpp"

// Correlated columns vary far more in a few directions than in the others. A search that is scaled column by column
// overshoots along those, and creeps along the rest.

namespace metamr::smooth {

/// How to mend a diagonal scaling. Without rows, it needs no mending or cannot get any cheaply.
struct Directions {
  double factor = 1;           ///< for the coefficients' diagonal
  std::vector<double> rows{};  ///< as Preconditioner::directions, for the diagonal with that factor
};

/// A loss that bends alike for all rows.
struct EvenLoss {
  double curvature;                  ///< by a score
  std::span<const double> centre;    ///< of the features
  std::span<const double> diagonal;  ///< the inverse of the objective's curvature for each column, or 0
};

/// Collective. Finds up to 16 directions in a sample of the `all_rows` rows, if that is a small part of them.
/// The sample does not depend on how they are split over the ranks.
template <class T>
Directions leading_directions(const Level& level, const Rows<T>& rows, Index all_rows, const EvenLoss& loss);

}  // namespace metamr::smooth
