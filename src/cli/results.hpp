#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/job.hpp"
#include "cli/recovery.hpp"
#include "cli/round_log.hpp"

// What follows a fit, in every job.

namespace metamr::cli {

/// A job's own outputs. Each call is collective.
struct Results {
  struct File {
    std::string label;  ///< in the summary
    std::string path;   ///< empty if it was not asked for
    std::function<void()> write;
  };

  std::function<void(Summary&)> summarise;
  std::function<void(Summary&)> test;  ///< called if there is --test
  std::vector<File> files{};
};

/// Collective. Unless a signal ended the fit, saves the model first, then writes the other outputs, and prints the
/// summary. A step that fails holds up no other, and its error comes at the end. A model that cannot be saved at its
/// path is saved elsewhere, or else printed as JSON.
void save_and_report(const Level& level, const JobOptions& job, const JobFacts& facts, const Report& report,
                     const std::function<void(const std::string&)>& save_at, RoundLog& log, const Results& results);

/// The same for a fit with a `model` and a `report`.
template <class Fit>
void save_and_report(const Level& level, const JobOptions& job, const JobFacts& facts, const Fit& fit, RoundLog& log,
                     const Results& results) {
  const auto save_at = [&](const std::string& path) { save(level, fit.model, path); };
  save_and_report(level, job, facts, fit.report, save_at, log, results);
}

}  // namespace metamr::cli
