#pragma once

#include <cstdint>

#include "jobs/kmeans/gpu/row_set.cuh"

namespace metamr::kmeans::gpu {

struct Moves {
  RowList rows;
  const Label* from;  ///< for each row of the shard; null if all rows are new
  const Label* to;
};

/// The slots that hold one label's partial totals.
struct Span {
  int first;
  int end;
};

/// Tallies moves by a sort and a segmented sum. A Keyed reduce would copy each row into its log in double precision;
/// this sorts only the rows' numbers, and reads each row where it lies.
template <class T>
class Mover {
 public:
  Mover(const DeviceLevel& leaf, const Rows<T>& rows, Index clusters);

  /// Queues adding the moves to `changes`. The same moves give the same bits.
  void tally(const Moves& moves, MatrixView<const double> centers, const Totals<Tally, std::byte>& changes);

 private:
  const std::uint64_t* sort(const Moves& moves, Extent batch, Index entries);

  DeviceLevel leaf_;
  Rows<T> rows_;
  Index clusters_;
  Index slabs_;
  Index most_runs_;
  Buffer<std::uint64_t> entries_;
  Buffer<std::uint64_t> spare_entries_;
  Buffer<std::byte> sort_scratch_;
  Buffer<Span> spans_;
  Buffer<double> sums_;
  Buffer<Mass> masses_;
};

}  // namespace metamr::kmeans::gpu
