#pragma once

#include <cmath>
#include <vector>

#include "metamr/jobs/cnn.hpp"

// The epochs so far as a checkpoint holds them. Each is a row: training loss and accuracy, held-out loss and
// accuracy or NaN, and seconds.

namespace metamr::cnn {

inline std::vector<double> table_of(const std::vector<Epoch>& epochs) {
  std::vector<double> table;
  for (const Epoch& epoch : epochs) {
    const CnnScore held_out = epoch.held_out.value_or(CnnScore{NAN, NAN});
    table.insert(table.end(),
                 {epoch.training.loss, epoch.training.accuracy, held_out.loss, held_out.accuracy, epoch.seconds});
  }
  return table;
}

inline std::vector<Epoch> epochs_in(const std::vector<double>& table) {
  constexpr Index columns = 5;
  std::vector<Epoch> epochs;
  for (Index i = 0; i < std::ssize(table) / columns; ++i) {
    const double* const row = table.data() + i * columns;
    epochs.push_back({.number = i + 1, .training = {row[0], row[1]}, .seconds = row[4]});
    if (!std::isnan(row[2])) epochs.back().held_out = CnnScore{row[2], row[3]};
  }
  return epochs;
}

}  // namespace metamr::cnn
