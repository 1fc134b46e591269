#pragma once

#include <vector>

#include "jobs/kmeans/assigner.hpp"
#include "jobs/kmeans/cpu/packed_centers.hpp"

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
        counts_(detail::divide_up(rows, block_rows)) {}

  Move* room_for(Index block) { return moves_.data() + block * block_rows_; }
  void set_count(Index block, Index count) { counts_[block] = count; }

  /// Adds the moves to `changes`, in an order that depends only on them and on the thread count.
  template <class T>
  void tally(const Rows<T>& rows, const Label* labels, const PackedCenters& centers,
             const Totals<Tally, std::byte>& changes) const;

 private:
  struct Tables {
    MatrixView<double> sums;
    MatrixView<Mass> masses;
  };

  template <int Bytes, class T>
  void tally_block(Index block, const Rows<T>& rows, const Label* labels, const PackedCenters& centers, Extent owned,
                   Tables tables) const;

  HostLevel leaf_;
  Index block_rows_;
  Buffer<Move> moves_;
  std::vector<Index> counts_;
};

}  // namespace metamr::kmeans::cpu
