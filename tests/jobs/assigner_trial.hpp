#pragma once

// Runs a k-means assigner through a sequence of centres, and compares it with a plain loop in double precision.

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "assigner_judge.hpp"
#include "metamr/core/buffer.hpp"

namespace test {

/// A matrix in a level's memory, with `gap` NaNs before each row.
template <class T>
struct Spaced {
  Spaced(const metamr::Level& leaf, const std::vector<double>& values, Index columns, Index gap) {
    const Index rows = std::ssize(values) / columns;
    std::vector<T> cells(rows * (gap + columns), std::numeric_limits<T>::quiet_NaN());
    for (Index i = 0; i < rows; ++i) std::copy_n(&values[i * columns], columns, &cells[i * (gap + columns) + gap]);
    memory = {leaf, cells};
    view = {rows > 0 ? memory.data() + gap : nullptr, rows, columns, gap + columns};
  }

  metamr::Buffer<T> memory;
  metamr::MatrixView<const T> view;
};

template <class T>
std::vector<Outcome> outcomes_of(const metamr::Level& leaf, const Trial& trial, bool skip) {
  using namespace metamr;
  const Spaced<T> x{leaf, trial.x, trial.columns, trial.row_gap};
  const Spaced<T> weights{leaf, trial.weights, 1, 0};
  const Rows<T> rows{x.view, {nullptr, trial.rows, 0}, weights.view.data()};
  const auto make = [&](const auto& typed) {
    return kmeans::make_assigner(typed, rows, {.clusters = trial.clusters, .skip = skip});
  };
#ifdef METAMR_WITH_CUDA
  const auto assigner = leaf.space() == Space::device ? make(DeviceLevel{leaf}) : make(HostLevel{leaf});
#else
  const auto assigner = make(HostLevel{leaf});
#endif
  const detail::Layout<kmeans::Tally> layout{kmeans::tally_of(trial.clusters, trial.columns)};

  std::vector<Outcome> outcomes;
  for (const Round& round : trial.rounds) {
    const Spaced<double> centers{leaf, round.centers, trial.columns, trial.center_gap};
    Buffer<std::byte> table{leaf, layout.bytes};
    const Totals<kmeans::Tally, std::byte> changes{layout, table.data()};
    auto* const recounter = round.recounts ? dynamic_cast<kmeans::Recounter*>(assigner.get()) : nullptr;
    assigner->assign(centers.view, round.tallies && recounter == nullptr ? &changes : nullptr);
    if (recounter != nullptr) recounter->recount(centers.view, changes);

    const View<const Label> labels = assigner->labels();
    if (labels.size() != trial.rows) detail::fail("there are ", labels.size(), " labels");
    Outcome& outcome = outcomes.emplace_back(Outcome{std::vector<Label>(trial.rows),
                                                     std::vector<double>(trial.clusters * trial.columns),
                                                     std::vector<Mass>(trial.clusters)});
    outcome.is_recount = recounter != nullptr;
    const auto fetch = [&](auto& to, const auto* from) {
      if (!to.empty()) leaf.backend().copy(to.data(), from, std::ssize(to) * Index{sizeof(*from)});
    };
    fetch(outcome.labels, labels.data());
    fetch(outcome.sums, changes.matrix(kmeans::offset_sums).data());
    fetch(outcome.masses, changes.matrix(kmeans::masses).data());
    leaf.fence();
  }
  return outcomes;
}

/// The first fault, with skipping off and then on, or nothing.
template <class T>
std::string first_fault(const metamr::Level& leaf, Trial trial) {
  for (double& value : trial.x) value = static_cast<T>(value);
  for (double& weight : trial.weights) weight = static_cast<T>(weight);
  std::string stage;
  try {
    const auto name_round = [&](std::size_t r) {
      stage = metamr::detail::text("round ", r, " (", trial.rounds[r].name, ")");
    };
    stage = "running without skipping";
    const std::vector<Outcome> plain = outcomes_of<T>(leaf, trial, false);
    for (std::size_t r = 0; r < plain.size(); ++r) {
      name_round(r);
      check_round(trial, trial.rounds[r], r > 0 && !plain[r].is_recount ? plain[r - 1].labels : std::vector<Label>{},
                  plain[r]);
    }
    stage = "running with skipping";
    const std::vector<Outcome> skipping = outcomes_of<T>(leaf, trial, true);
    for (std::size_t r = 0; r < plain.size(); ++r) {
      name_round(r);
      check_same_bits(plain[r], skipping[r]);
    }
  } catch (const metamr::Error& error) {
    return stage + ": " + error.what();
  }
  return {};
}

}  // namespace test
