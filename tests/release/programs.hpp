#pragma once

#include <filesystem>
#include <fstream>
#include <metamr/metamr.hpp>
#include <string>

#include "check.hpp"

// All calls are collective, and work in a current folder that the ranks share.

namespace release {

void run_own_jobs(const metamr::HostLevel& cluster);
void run_own_loops(const metamr::HostLevel& cluster);
void run_shipped_jobs(const metamr::Level& cluster);

/// Returns the path.
inline std::string write_file(const metamr::Level& cluster, const std::string& path, const std::string& text) {
  cluster.together([&] {
    if (cluster.rank() == 0) std::ofstream{path} << text;
  });
  return path;
}

/// Those of all rows' values that belong to this rank's rows.
inline std::vector<double> own_rows(metamr::Holding holding, const std::vector<double>& all, metamr::Index width = 1) {
  return {all.begin() + holding.first * width, all.begin() + (holding.first + holding.count) * width};
}

/// Twelve rows with y = 2a - 3b + `intercept`. The columns have a mean of 0, and mean squares of 1 and 2/3.
inline std::string plane(int intercept = 0) {
  std::string text = "a,b,y\n";
  for (int row = 0; row < 12; ++row) {
    const int a = row % 2 * 2 - 1;
    const int b = row % 3 - 1;
    text += std::to_string(a) + ',' + std::to_string(b) + ',' + std::to_string(2 * a - 3 * b + intercept) + '\n';
  }
  return text;
}

}  // namespace release
