#pragma once

#include <memory>

#include "jobs/kmeans/blockwise_assigner.hpp"

namespace metamr::kmeans {

/// Labels rows whose labels are their per-record state, -1 at first, and writes the moves to `changes`, which holds
/// zeros, unless that is null. On a CPU a block keeps its assigner, with its bounds, until it is cut or migrates.
template <Space S, class T>
void label_block(const LevelIn<S>& leaf, const Rows<T>& rows, MatrixView<const double> centers, bool skip,
                 const Totals<Tally, std::byte>* changes) {
  if (rows.size() == 0) return;
  std::shared_ptr<void> brief;
  const bool keeps = S == Space::host && rows.memo != nullptr;
  std::shared_ptr<void>& kept = keeps ? *rows.memo : brief;
  const bool is_new = !kept;
  if (is_new) kept = assigner_for(leaf, rows, {.clusters = centers.rows(), .skip = skip && keeps});
  auto& assigner = *static_cast<Assigner*>(kept.get());
  auto* const labels = reinterpret_cast<Label*>(rows.state.at(rows.first_position));
  assigner.assign(centers, is_new ? nullptr : changes);
  if (is_new && changes != nullptr) {
    const Labelling labelling{centers, assigner.labels().data(), labels, rows.first_position};
    const MapReduceJob recount{Recount{}, tally_of(centers.rows(), centers.columns())};
    copy_tally(leaf, *changes, recount.accumulate(leaf, rows, labelling).totals());
  }
  leaf.backend().copy(labels, assigner.labels().data(), rows.size() * Index{sizeof(Label)});
}

}  // namespace metamr::kmeans
