#pragma once

#include <cmath>
#include <vector>

#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {

using Numbers = std::vector<double>;

/// The table that references.py gives the answers for. Row i is of group i % 3. With one target, that says whether
/// the group is 1; with three, they are one-hot.
template <class T = double>
Table<T> three_groups(Index targets = 0, double offset = 0) {
  Table<T> table{300, 3};
  for (Index i = 0; i < table.rows; ++i) {
    double first = 0;
    for (Index c = 0; c < 3; ++c) {
      const double wave =
          std::sin(0.37 * static_cast<double>(c + 1) * static_cast<double>(i * i) + static_cast<double>(c));
      const double value = (i % 3 == c ? 1.5 : 0) + (1 + 0.3 * static_cast<double>(i % 3)) * wave;
      if (c == 0) first = value;
      table.x.push_back(static_cast<T>(offset + value + (c == 1 ? 0.5 * first : 0)));
    }
    for (Index t = 0; t < targets; ++t) table.y.push_back(i % 3 == (targets == 1 ? 1 : t) ? 1 : 0);
  }
  return table;
}

inline Numbers last_of(const Numbers& values, Index count) { return {values.end() - count, values.end()}; }

/// Collective. The last values of the last rank, which has the last row.
inline Numbers of_last_row(Numbers mine, Index count) {
  broadcast(cluster(), mine, cluster().ranks() - 1);
  return last_of(mine, count);
}

/// The same rows with each third one twice, and with a weight of 2 on it instead.
inline std::pair<Table<double>, Table<double>> repeated_and_weighted(const Table<double>& table) {
  Table<double> repeated = table;
  Table<double> weighted = table;
  for (Index i = 0; i < table.rows; ++i) {
    weighted.weights.push_back(i % 3 == 0 ? 2 : 1);
    if (i % 3 != 0) continue;
    ++repeated.rows;
    repeated.x.insert(repeated.x.end(), table.x.begin() + 3 * i, table.x.begin() + 3 * i + 3);
    repeated.y.insert(repeated.y.end(), table.y.begin() + table.targets() * i,
                      table.y.begin() + table.targets() * (i + 1));
  }
  return {repeated, weighted};
}

}  // namespace test
