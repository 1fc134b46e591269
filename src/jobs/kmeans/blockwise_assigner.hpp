#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "jobs/kmeans/row_maps.hpp"
#include "metamr/core/job.hpp"

namespace metamr::kmeans {

template <class Cell>
View<Cell> cells_of(MatrixView<Cell> table) {
  return {table.data(), table.rows() * table.columns()};
}

/// Queues the copy.
template <class From>
void copy_tally(const Level& leaf, const Totals<Tally, std::byte>& to, const From& from) {
  detail::for_each_part<2>([&](auto i) {
    const auto cells = cells_of(from.matrix(i));
    leaf.backend().copy(to.matrix(i).data(), cells.data(), cells.size() * Index{sizeof(cells[0])});
  });
}

/// Labels a tile at a time, each with a short-lived assigner, and keeps only the labels. So it skips no rows.
template <Space S, class T>
class BlockwiseAssigner final : public Assigner {
 public:
  BlockwiseAssigner(const LevelIn<S>& leaf, const Rows<T>& rows, Index clusters)
      : leaf_(leaf),
        rows_(rows),
        clusters_(clusters),
        labels_(leaf, rows.size(), Allocation::scratch),
        before_(leaf, rows.size(), Allocation::scratch) {}

  void assign(MatrixView<const double> centers, const Totals<Tally, std::byte>* changes) override {
    std::swap(labels_, before_);
    const Labelling labelling{centers, labels_.data(), std::exchange(is_labelled_, true) ? before_.data() : nullptr,
                              rows_.first_position};
    const MapReduceJob recount{Recount{}, tally_of(clusters_, centers.columns())};
    const auto label = [&](const auto& tile) {
      const Rows<T>& part = tile.records();
      const auto assigner = make_assigner(leaf_, part, {.clusters = clusters_});
      assigner->assign(centers, nullptr);
      leaf_.backend().copy(labels_.data() + (part.first_position - rows_.first_position), assigner->labels().data(),
                           part.size() * Index{sizeof(Label)});
      if (changes == nullptr) return;
      const auto moves = recount.accumulate(leaf_, part, labelling);
      tile.emit(offset_sums, cells_of(moves.totals().matrix(offset_sums)));
      tile.emit(masses, cells_of(moves.totals().matrix(masses)));
    };
    const Index tile_rows = std::max<Index>(tile_bytes / Index{sizeof(T)} / centers.columns(), 1);
    const auto total = MapReduceJob{Tiled{label, {.rows = tile_rows}}, recount.reduce()}.accumulate(leaf_, rows_);
    if (changes != nullptr) copy_tally(leaf_, *changes, total.totals());
  }

  View<const Label> labels() const override { return labels_.view(); }

 private:
  static constexpr Index tile_bytes = Index{256} << 20;

  LevelIn<S> leaf_;
  Rows<T> rows_;
  Index clusters_;
  Buffer<Label> labels_;
  Buffer<Label> before_;
  bool is_labelled_ = false;
};

template <Space S, class T>
std::unique_ptr<Assigner> assigner_for(const LevelIn<S>& leaf, const Rows<T>& rows, const AssignerOptions& options) {
  try {
    if (!rows.streams()) return make_assigner(leaf, rows, options);
  } catch (const OutOfMemory&) {  // the rows fit, but not their rounded copy and bounds beside them
    leaf.backend().trim_scratch();
  }
  return std::make_unique<BlockwiseAssigner<S, T>>(leaf, rows, options.clusters);
}

}  // namespace metamr::kmeans
