#pragma once

#include "parts/row_copies.cuh"

namespace matrix_map {

/// Keeps a team's ring of tiles full. A warp copies the part that it scores, so it waits for no other warp's copies.
/// The team's tiles start at the row `first`, and every `jump` rows on.
template <class Shape>
class TileFeed {
 public:
  __device__ TileFeed(const Problem& p, const Boxes& boxes, Piece* ring, BoxCopy* copies, int warp, std::int64_t first,
                      int jump)
      : p_(p), boxes_(boxes), ring_(ring), copies_(copies), warp_(warp), first_(first), jump_(jump) {
    if constexpr (Shape::copy_engine) {
      if (lane() < Shape::stages) copies_[lane()].reset();
      publish_writes();
      __syncwarp();
    }
#pragma unroll 1
    for (int stage = 0; stage < Shape::stages; ++stage) start(stage, first + stage * jump);
  }

  __device__ bool done() const { return first_ >= p_.rows; }
  __device__ std::int64_t first_row() const { return first_; }
  __device__ Piece* tile() const { return ring_ + stage_ * Shape::tile_pieces; }

  /// Waits for the warp's part of the current tile.
  __device__ Piece* await_part() const {
    by_engine(first_) ? copies_[stage_].await(parity_) : await_copies<Shape::stages - 1>();
    return tile() + Shape::part_offset(warp_);
  }

  /// The whole team must have finished with the current tile.
  __device__ void advance() {
    start(stage_, first_ + Shape::stages * jump_);
    first_ += jump_;
    if (++stage_ == Shape::stages) stage_ = 0, parity_ ^= 1U;
  }

 private:
  __device__ bool by_engine(std::int64_t row) const {
    return Shape::copy_engine && has_copy_engine && row < boxes_.rows;
  }

  __device__ void start(int stage, std::int64_t row) const {
    Piece* part = ring_ + stage * Shape::tile_pieces + Shape::part_offset(warp_);
    const std::int64_t own_row = row + Shape::first_row(warp_);
    if (by_engine(row)) {
      constexpr int bytes = Shape::slabs * Shape::slab_pieces * sizeof(Piece);
      if (lane() == 0)
        copies_[stage].start(part, bytes, boxes_.map, static_cast<int>(own_row), Shape::first_column(warp_));
    } else {
      if (row < p_.rows) start_rows<Shape>(part, p_, own_row, Shape::first_column(warp_));
      close_copy_group();
    }
  }

  const Problem& p_;
  const Boxes& boxes_;
  Piece* ring_;
  BoxCopy* copies_;
  int warp_;
  std::int64_t first_;
  int jump_, stage_ = 0;
  unsigned parity_ = 0;
};

}  // namespace matrix_map
