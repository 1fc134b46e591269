#pragma once

#include <string>
#include <type_traits>

#include "cli/options.hpp"
#include "cli/summary.hpp"

// What all jobs report.

namespace metamr::cli {

struct JobFacts {
  Index rows = 0;
  Index columns = 0;
  Dtype dtype = Dtype::f64;
  double load_seconds = 0;
  bool rounds_are_planned = false;  ///< so the round limit is the usual end
  bool separable = false;           ///< the classes are, so the fit has no optimum
  std::string if_slow{};            ///< the job's own advice at the round limit
  std::string if_stalled{};
};

/// JobFacts::if_stalled for a linear model that has no exact solver.
inline constexpr const char* improve_conditioning = "add --l2, or remove columns that nearly depend on others";

template <class T, class Matrix>
JobFacts facts_of(const Dataset<T, Matrix>& data, double load_seconds) {
  return {data.rows(), data.columns(), std::is_same_v<T, float> ? Dtype::f32 : Dtype::f64, load_seconds};
}

/// Collective. Adds what every job reports, and gives notice of a fit that has not converged.
void summarise_job(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                   Summary& summary);

}  // namespace metamr::cli
