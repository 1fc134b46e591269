#pragma once

#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"

namespace metamr::cli {

/// Local. What the summary of a fit would not make plain.
void give_notices(const Level& level, const MixtureOptions& options, const MixtureFit& fit);
void give_notices(const Level& level, const FuzzyOptions& options, const FuzzyFit& fit);

}  // namespace metamr::cli
