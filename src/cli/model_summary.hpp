#pragma once

#include <vector>

#include "cli/summary.hpp"
#include "metamr/jobs/linear_model.hpp"

// The parts of a summary that several kinds of model have.

namespace metamr::cli {

void summarise_coefficients(const LinearModel& model, Summary& summary);
void summarise_centers(const std::vector<double>& centers, Index columns, const Schema& schema, Summary& summary);

}  // namespace metamr::cli
