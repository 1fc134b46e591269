#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

// A check that fails does not throw, so that all ranks still make the same collective calls.

namespace release {

inline int failures = 0;

inline void check(const std::string& claim, bool holds) {
  if (holds) return;
  ++failures;
  std::cerr << "FAILED: " << claim << '\n';
}

/// The tolerance is relative to the expected value or to 1, whichever is larger.
inline void check_near(const std::string& what, double actual, double expected, double tolerance = 1e-9) {
  if (std::fabs(actual - expected) <= tolerance * std::max(std::fabs(expected), 1.0)) return;
  ++failures;
  std::cerr << std::setprecision(17) << "FAILED: " << what << ": " << actual << " is not " << expected << '\n';
}

template <class Range>
void check_all_near(const std::string& what, const Range& actual, const std::vector<double>& expected,
                    double tolerance = 1e-9) {
  const std::vector<double> values(actual.begin(), actual.end());
  check(what + ": as many values as expected", values.size() == expected.size());
  for (std::size_t i = 0; i < std::min(values.size(), expected.size()); ++i) {
    check_near(what, values[i], expected[i], tolerance);
  }
}

}  // namespace release
