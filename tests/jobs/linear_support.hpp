#pragma once

#include <utility>
#include <vector>

#include "metamr/jobs/linear_regression.hpp"
#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {

template <class T>
metamr::LinearFit fit(const Table<T>& table, const metamr::LinearOptions& options = {}) {
  return metamr::fit_linear(cluster(), table.spread(), options);
}

/// Correlated columns of unlike scales and offsets, with targets that depend on them.
template <class T>
Table<T> awkward_table(Index rows, Index columns, Index targets) {
  Table<T> table = Table<T>::random(rows, columns, targets);
  for (Index i = 0; i < rows; ++i) {
    T previous = 0;
    for (Index j = 0; j < columns; ++j) {
      const T mixed = table.at(i, j) + previous / 2;
      previous = table.at(i, j);
      for (Index t = 0; t < targets; ++t) table.y[i * targets + t] += mixed * static_cast<T>((j + t) % 3 - 1) + 1;
      table.at(i, j) = (mixed + static_cast<T>(j % 3)) * static_cast<T>(1 + j % 4);
    }
  }
  return table;
}

/// One target's coefficients and then its intercept, from the normal equations in long double.
template <class T>
std::vector<double> reference_fit(const Table<T>& table, Index target, double l2, bool intercept) {
  std::vector<double> answer;
  if (cluster().rank() > 0) {
    broadcast(cluster(), answer);
    return answer;
  }
  const Index n = table.columns + 1;
  std::vector<std::vector<long double>> system(n, std::vector<long double>(n + 1));
  double weight = 0;
  for (Index i = 0; i < table.rows; ++i) {
    weight += table.weight(i);
    std::vector<long double> row(&table.x[i * table.columns], &table.x[i * table.columns] + table.columns);
    row.insert(row.end(), {intercept ? 1.0L : 0.0L, table.y[i * table.targets() + target]});
    for (Index j = 0; j < n; ++j) {
      const long double weighted = table.weight(i) * row[j];
      for (Index k = j; k <= n; ++k) system[j][k] += weighted * row[k];
    }
  }
  for (Index j = 0; j < n - 1; ++j) system[j][j] += weight * l2;
  if (!intercept) system[n - 1][n - 1] = 1;
  for (Index pivot = 0; pivot < n; ++pivot) {  // on the upper triangle alone, as the system is symmetric
    for (Index j = pivot + 1; j < n; ++j) {
      const long double factor = system[pivot][j] / system[pivot][pivot];
      for (Index k = j; k <= n; ++k) system[j][k] -= factor * system[pivot][k];
    }
  }
  for (Index j = n - 1; j >= 0; --j) {
    system[j][n] /= system[j][j];
    for (Index i = 0; i < j; ++i) system[i][n] -= system[i][j] * system[j][n];
    answer.insert(answer.begin(), static_cast<double>(system[j][n]));
  }
  broadcast(cluster(), answer);
  return answer;
}

/// In the form of `reference_fit`.
inline std::vector<double> parameters(const metamr::LinearModel& model, Index target = 0) {
  const auto first = model.coefficients.begin() + target * model.columns;
  std::vector<double> all(first, first + model.columns);
  all.push_back(model.intercept[target]);
  return all;
}

}  // namespace test
