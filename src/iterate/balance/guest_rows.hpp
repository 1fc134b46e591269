#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/detail/iterate/block_job.hpp"

// Rows on their way from one rank to another, and at their new place.

namespace metamr::detail {

/// A run of rows as plain numbers: enough to make room for them.
struct Manifest {
  enum Section : std::uint8_t { features, targets, weights, offsets, indices, sections };

  Index rows = 0;
  Index shard_index = 0;
  Index first_position = 0;
  Index index_step = 1;
  Index columns = 0;
  Index target_columns = 0;
  std::array<Index, sections> bytes{};
};

/// Rows in host memory, to be sent: where they already lie if that will do, otherwise a copy.
struct PackedRows {
  Manifest manifest;
  std::array<View<const std::byte>, Manifest::sections> sections{};
  std::vector<std::vector<std::byte>> copies{};
};

/// Local and blocking.
PackedRows pack(const Level& level, const AnyRows& rows, Extent part);

using SectionAddresses = std::array<const std::byte*, Manifest::sections>;

/// Rows of the type of `like` over sections and state in the level's memory. Sparse ones have `host_offsets` too.
AnyRows unpack(AnyRows like, const Manifest& manifest, const SectionAddresses& sections, const std::byte* host_offsets,
               std::byte* state);

bool streams(const AnyRows& rows);

/// Rough, with their state.
Index bytes_of(const AnyRows& rows);

/// Of a part of the rows, in the level's memory. Empty if they have none.
View<std::byte> state_of(const AnyRows& rows, Extent part);

/// Null if the rows have no state.
StateHome* state_home_of(const AnyRows& rows);

/// Another rank's rows, which keep their indices and positions.
class GuestRows {
 public:
  /// They are of the same type as `own`, and have as much state.
  GuestRows(const Level& level, const AnyRows& own, const Manifest& manifest, Index first_in_shard);

  /// Host memory for a section to arrive in.
  View<std::byte> inbox(int section);

  /// Once all sections have arrived.
  void land(const Level& level);

  const AnyRows& rows() const { return rows_; }
  Index bytes() const { return bytes_of(rows_); }

  /// Where a part of the home shard lies among these rows.
  Extent within(Extent part) const { return {part.first - first_in_shard_, part.count}; }

 private:
  Manifest manifest_;
  Index first_in_shard_;
  std::array<std::shared_ptr<std::byte>, Manifest::sections> sections_;
  std::array<std::vector<std::byte>, Manifest::sections> staged_;  ///< for a GPU, which keeps only the offsets here
  Buffer<std::byte> state_;
  AnyRows rows_;
};

}  // namespace metamr::detail
