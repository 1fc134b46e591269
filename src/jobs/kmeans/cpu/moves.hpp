#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "jobs/kmeans/cpu/packed_centers.hpp"
#include "jobs/kmeans/cpu/row_loops.hpp"
#include "jobs/kmeans/cpu/tuning.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::kmeans::cpu {

inline constexpr Label no_label = -1;

/// A row whose label changed.
struct Move {
  int row;  ///< within its block
  Label from;
};

/// One round's moves, block by block and in the rows' order.
class Moves {
 public:
  Moves(const HostLevel& leaf, Index rows, Index block_rows)
      : leaf_(leaf),
        block_rows_(block_rows),
        moves_(leaf, rows, Allocation::uninitialised),
        counts_(divide_up(rows, block_rows)) {}

  Move* room_for(Index block) { return moves_.data() + block * block_rows_; }
  void set_count(Index block, Index count) { counts_[block] = count; }

  /// Adds the moves to `changes`, in an order that depends only on them and on the thread count.
  /// Threads split the blocks, with a private table for each share, as far as the moves outnumber the tables' rows.
  /// Beyond that they split the clusters, which needs no memory.
  template <class T>
  void tally(const Rows<T>& rows, const Label* labels, const PackedCenters& centers,
             const Totals<Tally, std::byte>& changes) const {
    const Index moves = std::reduce(counts_.begin(), counts_.end());
    if (moves == 0) return;
    const Index clusters = centers.clusters();
    const Index columns = centers.columns();
    const Index row_cells = columns + Index{sizeof(Mass) / sizeof(double)};
    const Index threads = std::clamp<Index>(moves * row_cells / tuning::elements_per_thread, 1, leaf_.threads());
    const Index affordable =
        std::min(moves / tuning::moves_per_table_row, tuning::private_table_bytes / Index{sizeof(double)} / row_cells) /
        clusters;
    const Index cluster_shares = std::min(clusters, divide_up(threads, affordable + 1));
    const Index block_shares = std::min(threads / cluster_shares, affordable + 1);

    const Index table_rows = clusters + 16;  // the gap keeps threads off each other's cache lines
    Buffer<double> sums{leaf_, (block_shares - 1) * table_rows * columns, Allocation::scratch};
    Buffer<Mass> mass{leaf_, (block_shares - 1) * table_rows, Allocation::scratch};
    const auto tables_of = [&](Index share) -> Tables {
      if (share == 0) return {changes.matrix(offset_sums), changes.matrix(masses)};
      const Index first = (share - 1) * table_rows;
      return {{sums.data() + first * columns, clusters, columns}, {mass.data() + first, clusters, 1}};
    };

    on_threads(static_cast<int>(block_shares * cluster_shares), [&](int task) {
      const Index share = task / cluster_shares;
      const Extent blocks = even_share(std::ssize(counts_), share, block_shares);
      const Extent owned = even_share(clusters, task % cluster_shares, cluster_shares);
      const Tables tables = tables_of(share);
      if (share > 0) {
        std::fill_n(tables.sums[owned.first].data(), owned.count * columns, 0);
        std::fill_n(tables.masses[owned.first].data(), owned.count, Mass{});
      }
      with_widest_vectors([&](auto bytes) {
        with_steps<double, bytes() / 8>(columns, [&](const auto& steps) {
          for (Index block = blocks.first; block < blocks.end(); ++block) {
            tally_block(steps, block, rows, labels, centers, owned, tables);
          }
        });
      });
    });

    const Index joined_cells = (block_shares - 1) * clusters * row_cells;
    const int joiners = static_cast<int>(std::min(threads, divide_up(joined_cells, tuning::elements_per_thread)));
    on_threads(joiners, [&](int task) {
      const Extent owned = even_share(clusters, task, joiners);
      const Tables total = tables_of(0);
      for (Index share = 1; share < block_shares; ++share) {
        const Tables part = tables_of(share);
        for (Index label = owned.first; label < owned.end(); ++label) {
          total.masses[label][0] = total.masses[label][0] + part.masses[label][0];
          for (Index c = 0; c < columns; ++c) total.sums[label][c] += part.sums[label][c];
        }
      }
    });
  }

 private:
  struct Tables {
    MatrixView<double> sums;
    MatrixView<Mass> masses;
  };

  template <int N, class T>
  void tally_block(const Steps<double, N>& steps, Index block, const Rows<T>& rows, const Label* labels,
                   const PackedCenters& centers, Extent owned, Tables tables) const {
    const Index first = block * block_rows_;
    const auto owns = [=](Label label) { return label >= owned.first && label < owned.end(); };
    Move mine[tuning::most_block_rows];
    Index count = 0;
    for (const Move move : View<const Move>{moves_.data() + first, counts_[block]}) {
      if (owned.count == centers.clusters() || owns(move.from) || owns(labels[first + move.row])) mine[count++] = move;
    }

    Index fetched = 0;
    for (Index m = 0; m < count; ++m) {
      for (; fetched < std::min(count, m + tuning::rows_fetched_ahead); ++fetched) {
        prefetch_row(rows.x[first + mine[fetched].row]);
      }
      const Index i = first + mine[m].row;
      const double weight = rows.weights != nullptr ? rows.weights[i] : 1;
      if (weight == 0) continue;
      for (const bool joins : {false, true}) {
        const Label label = joins ? labels[i] : mine[m].from;
        if (!owns(label)) continue;
        const double square = add_offset(steps, rows.x[i].data(), centers.exact(label).data(), joins ? weight : -weight,
                                         tables.sums[label].data());
        Mass& mass = tables.masses[label][0];
        mass = mass + (joins ? joining(weight, square) : leaving(weight, square));
      }
    }
  }

  /// Adds factor × (x - center) to the sum, and returns the squared distance.
  template <int N, class T>
  static METAMR_HOST_INLINE double add_offset(const Steps<double, N>& steps, const T* x, const double* center,
                                              double factor, double* sum) {
    using Doubles = typename Steps<double, N>::Vector;
    Doubles squares{};
    steps.for_each([&](Index c, const auto& fresh) {
      Doubles offset;
      Doubles other;
      steps.load(offset, x + c);
      steps.load(other, center + c);
      offset -= other;
      steps.keep(offset, fresh);
      squares += offset * offset;
      steps.load(other, sum + c);
      steps.store(sum + c, other + factor * offset);
    });
    return steps.sum(squares);
  }

  HostLevel leaf_;
  Index block_rows_;
  Buffer<Move> moves_;
  std::vector<Index> counts_;
};

}  // namespace metamr::kmeans::cpu
