#pragma once

#include <cstdint>
#include <type_traits>

#include "jobs/nmf/tabulated.hpp"
#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"

// A sweep works on 16 bytes at a time: one load on a GPU, and one vector on a CPU.

namespace metamr::nmf {

template <class S>
struct alignas(16) Packet {
  static constexpr int length = 16 / sizeof(S);

#ifdef __CUDA_ARCH__
  using Cells = Pack<S, length>;
#define METAMR_CELL(packet) (packet).cells[i]
#define METAMR_BY_CELL(expression) of([&](int i) { return expression; })
#else
  typedef S Cells __attribute__((vector_size(16)));
#define METAMR_CELL(packet) (packet).cells
#define METAMR_BY_CELL(expression) (Packet{expression})
#endif

  Cells cells;

  template <class Cell>
  static METAMR_INLINE Packet of(const Cell& cell) {
    if constexpr (length == 4) {
      return {Cells{cell(0), cell(1), cell(2), cell(3)}};
    } else {
      return {Cells{cell(0), cell(1)}};
    }
  }

  static METAMR_INLINE Packet repeat(S value) {
    return of([&](int /*i*/) { return value; });
  }

  METAMR_INLINE S operator[](int i) const { return cells[i]; }
  METAMR_INLINE Packet operator+(Packet b) const { return METAMR_BY_CELL(METAMR_CELL(*this) + METAMR_CELL(b)); }
  METAMR_INLINE Packet operator-(Packet b) const { return METAMR_BY_CELL(METAMR_CELL(*this) - METAMR_CELL(b)); }
  METAMR_INLINE Packet operator*(Packet b) const { return METAMR_BY_CELL(METAMR_CELL(*this) * METAMR_CELL(b)); }
  METAMR_INLINE Packet operator-() const { return METAMR_BY_CELL(-METAMR_CELL(*this)); }

  METAMR_INLINE Packet at_least(Packet b) const {
    return METAMR_BY_CELL(METAMR_CELL(*this) < METAMR_CELL(b) ? METAMR_CELL(b) : METAMR_CELL(*this));
  }

#undef METAMR_BY_CELL
#undef METAMR_CELL

  METAMR_INLINE S sum() const {
    S total = cells[0];
    METAMR_UNROLL
    for (int i = 1; i < length; ++i) total += cells[i];
    return total;
  }
};

/// A row of any alignment and length, packet by packet. It reads as zeros beyond its end.
template <class Cell>
class Packets {
  using S = std::remove_const_t<Cell>;
  static constexpr int length = Packet<S>::length;

 public:
  METAMR_INLINE explicit Packets(View<Cell> row)
      : cells_(row.data()),
        size_(static_cast<int>(row.size())),
        whole_(reinterpret_cast<std::uintptr_t>(cells_) % sizeof(Packet<S>) == 0 ? size_ / length : 0) {}

  METAMR_INLINE View<Cell> cells() const { return {cells_, size_}; }

  /// Those that can be moved at once: none, unless the row is aligned.
  METAMR_INLINE View<const Packet<S>> whole() const { return {reinterpret_cast<const Packet<S>*>(cells_), whole_}; }

  METAMR_INLINE Packet<S> operator[](int p) const {
    if (p < whole_) return whole()[p];
    return Packet<S>::of([&](int i) { return p * length + i < size_ ? cells_[p * length + i] : 0; });
  }

  METAMR_INLINE void set(int p, Packet<S> packet) const {
    if (p < whole_) {
      reinterpret_cast<Packet<S>*>(cells_)[p] = packet;
      return;
    }
    METAMR_UNROLL
    for (int i = 0; i < length; ++i) {
      if (p * length + i < size_) cells_[p * length + i] = packet[i];
    }
  }

 private:
  Cell* cells_;
  int size_;
  int whole_;
};

/// Neighbouring packets of a row.
template <class S, int Count>
using Run = Pack<Packet<S>, Count>;

template <class S, int Count>
struct AddRuns {
  using value_type = Run<S, Count>;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE value_type identity() const { return {}; }

  METAMR_INLINE value_type operator()(value_type a, const value_type& b) const {
    METAMR_UNROLL
    for (int p = 0; p < Count; ++p) a[p] = a[p] + b[p];
    return a;
  }
};

/// A k × k matrix in panels that are a packet wide, padded with zeros. A lane takes a square tile of a panel at a time,
/// so the rows of eight tiles are interleaved, and neighbouring lanes read neighbouring packets.
template <class Cell>
struct Panels {
  using S = std::remove_const_t<Cell>;
  static constexpr int length = Packet<S>::length;
  static constexpr int gap = 8;  ///< between the rows of a tile

  MatrixView<Cell> storage;  ///< a row for each panel

  static constexpr Index count_for(Index k) { return divide_up(k, length); }
  static constexpr Index panel_cells(Index k) { return round_up(count_for(k), gap) * length * length; }

  METAMR_INLINE int count() const { return static_cast<int>(storage.rows()); }

  METAMR_INLINE Cell& cell(Index row, Index column) const {
    return storage[column / length]
                  [(place(static_cast<int>(row / length)) + row % length * gap) * length + column % length];
  }

  METAMR_INLINE Packet<S> row_of_tile(int panel, int tile, int row) const {
    return (reinterpret_cast<const Packet<S>*>(storage[panel].data()) + place(tile))[row * gap];
  }

  /// A run of the product of a row and the matrix, from one pass over the row. The team shares its whole packets.
  template <int Count>
  METAMR_INLINE Run<S, Count> multiply(auto& team, const Packets<S>& row, int first) const {
    const auto of_tiles = [&](Index tile) {
      const Packet<S> weights = row.whole()[tile];
      Run<S, Count> sum;
      METAMR_UNROLL
      for (int p = 0; p < Count; ++p) {
        const auto term = [&](int i) {
          return Packet<S>::repeat(weights[i]) * row_of_tile(first + p, static_cast<int>(tile), i);
        };
        sum[p] = term(0) + term(1);
        if constexpr (length == 4) sum[p] = sum[p] + term(2) + term(3);
      }
      return sum;
    };
    Run<S, Count> sum = team.reduce(AddRuns<S, Count>{}, tabulate<Run<S, Count>>(row.whole().size(), of_tiles));
    for (auto l = static_cast<unsigned>(row.whole().size() * length); l < static_cast<unsigned>(row.cells().size());
         ++l) {
      METAMR_UNROLL
      for (int p = 0; p < Count; ++p) {
        sum[p] = sum[p] + Packet<S>::repeat(row.cells()[l]) * row_of_tile(first + p, l / length, l % length);
      }
    }
    return sum;
  }

 private:
  static METAMR_INLINE int place(int tile) { return tile + (tile & -gap) * (length - 1); }
};

}  // namespace metamr::nmf
