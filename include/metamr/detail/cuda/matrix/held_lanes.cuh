#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cstdint>
#include <type_traits>

#include "metamr/detail/cuda/matrix/row_lanes.cuh"
#include "metamr/detail/cuda/matrix/row_packets.cuh"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"
#include "metamr/job/matrix_team.hpp"

namespace metamr::detail {

/// Which of a row's k values one of a record's lanes has: `Count` of them, in chunks that four lanes take in turn.
/// Some may lie beyond k.
template <int Count>
class OwnColumns {
 public:
  static constexpr int chunk = lesser(Count, 4);

  __device__ __forceinline__ OwnColumns(unsigned lane, int lanes, int k)
      : k_(k), lanes_(lanes), first_(static_cast<int>(lane / 4 * 4 * Count + lane % 4 * chunk)) {
    // Every other four lanes swap their chunks, to read other banks.
    if (Count == 16 && lanes > 2) first_ = from_here_on(first_ + static_cast<int>(lane / 4 % 2) * step());
  }

  __device__ __forceinline__ int k() const { return k_; }
  __device__ __forceinline__ bool are_all_real() const { return k_ == lanes_ * Count; }
  __device__ __forceinline__ int operator[](int i) const { return first(i) + beyond_first(i); }
  __device__ __forceinline__ bool is_real(int i) const { return k_ - first(i) > beyond_first(i); }
  __device__ __forceinline__ bool is(int i, int column) const { return column - first(i) == beyond_first(i); }

  /// The same, but opaque to the compiler, which would otherwise keep each `is_real` from one use to the next.
  __device__ __forceinline__ OwnColumns anew() const {
    OwnColumns same = *this;
    same.k_ = from_here_on(k_);
    return same;
  }

  /// From a row that is aligned to a chunk. Unless it `IsPadded`, in shared memory, k must be whole chunks.
  template <bool IsPadded = true, class T>
  __device__ __forceinline__ Pack<T, Count> load(const T* row) const {
    Pack<T, Count> values{};
#pragma unroll
    for (int i = 0; i < Count; i += chunk) {
      if (!IsPadded && !is_real(i)) continue;
      const auto own = *reinterpret_cast<const Aligned<T, chunk>*>(row + (*this)[i]);
#pragma unroll
      for (int n = 0; n < chunk; ++n) values[i + n] = own.values[n];
    }
    return values;
  }

  template <bool IsPadded = true, class T, class Value>
  __device__ __forceinline__ void store(T* row, const Pack<Value, Count>& values) const {
#pragma unroll
    for (int i = 0; i < Count; i += chunk) {
      Aligned<T, chunk> own;
#pragma unroll
      for (int n = 0; n < chunk; ++n) own.values[n] = static_cast<T>(values[i + n]);
      if constexpr (IsPadded) {
        tiles::store_together(row + (*this)[i], own.values);
      } else if (is_real(i)) {
        *reinterpret_cast<Aligned<T, chunk>*>(row + (*this)[i]) = own;
      }
    }
  }

  template <class T>
  __device__ __forceinline__ bool is_in_chunks(const T* row) const {
    return (reinterpret_cast<std::uintptr_t>(row) | k_ * sizeof(T)) % (chunk * sizeof(T)) == 0;
  }

 private:
  __device__ __forceinline__ int step() const { return chunk * lesser(lanes_, 4); }
  __device__ __forceinline__ int first(int i) const { return first_ ^ i / chunk % 2 * step(); }
  __device__ __forceinline__ int beyond_first(int i) const { return i / chunk / 2 * 2 * step() + i % chunk; }

  int k_;
  int lanes_;
  int first_;
};

/// The lanes of the fused routes. They hold a record's scores in registers, and work out rows of k without loops, so
/// that the compiler can keep what the functor's calls have in common, such as an exponential.
template <class S, int Count>
class HeldLanes : public RowLanes<4> {
 public:
  __device__ HeldLanes(int lanes, int k) : RowLanes<4>(lanes), columns_(lane(), lanes, k) {}

  __device__ __forceinline__ const OwnColumns<Count>& columns() const { return columns_; }

  /// The weights are a padded row.
  __device__ __forceinline__ void hold(const Pack<S, Count>& scores, const S* weights) {
    scores_ = scores;
    weights_ = weights;
  }

  template <class Op, class Row>
  __device__ __forceinline__ typename Op::value_type fold(const Op& op, const Row& row) const {
    if constexpr (std::is_arithmetic_v<typename Row::value_type>) {
      if (row.size() == columns_.k()) return fold_own(op, own(row));
    }
    return RowLanes<4>::fold(op, row);
  }

  template <class T, class Row>
  __device__ __forceinline__ void assign(View<T> cells, const Row& row) const {
    if (cells.size() != columns_.k()) return RowLanes<4>::assign(cells, row);
    const auto values = own(row);
    if constexpr (std::is_same_v<T, S>) {
      if (cells.data() == weights_) return columns_.store(cells.data(), values);
      if (columns_.is_in_chunks(cells.data())) return columns_.template store<false>(cells.data(), values);
    }
    const OwnColumns<Count> columns = columns_.anew();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (columns.is_real(i)) cells[columns_[i]] = static_cast<T>(values[i]);
    }
  }

 private:
  template <class Op, class Value>
  __device__ __forceinline__ typename Op::value_type fold_own(const Op& op, const Pack<Value, Count>& values) const {
    using T = typename Op::value_type;
    T total = op.identity();
    if (Count > 1 && columns_.are_all_real()) {
#pragma unroll
      for (int i = 0; i < Count; ++i) total = quickly(op, total, static_cast<T>(values[i]));
    } else {
      const OwnColumns<Count> columns = columns_.anew();
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (columns.is_real(i)) total = quickly(op, total, static_cast<T>(values[i]));
      }
    }
    return join_lanes(op, total);
  }

  template <class Value>
  static __device__ __forceinline__ auto pack_of(const Value& value) {
    Pack<decltype(value(0)), Count> values;
#pragma unroll
    for (int i = 0; i < Count; ++i) values[i] = value(i);
    return values;
  }

  template <class Row>
  __device__ __forceinline__ auto own(const Row& row) const {
    using T = typename Row::value_type;
    if constexpr (std::is_same_v<Row, ScoreRow<S>>) {
      return scores_;
    } else if constexpr (is_instance<Row, Unary>) {
      const auto a = own(row.a);
      return pack_of([&](int i) -> T { return row.function(a[i]); });
    } else if constexpr (is_instance<Row, Binary>) {
      const auto a = own(row.a);
      const auto b = own(row.b);
      return pack_of([&](int i) -> T { return row.function(a[i], b[i]); });
    } else if constexpr (is_instance<Row, IndexIfEqual>) {
      const auto a = own(row.row);
      return pack_of([&](int i) { return row.choose(a[i], columns_[i]); });
    } else if constexpr (std::is_same_v<Row, OneHot>) {
      return pack_of([&](int i) { return columns_.is(i, row.key) ? 1.0F : 0.0F; });
    } else if constexpr (takes_any_length<Row>) {
      return pack_of([&](int i) -> T { return row[columns_[i]]; });
    } else {
      if constexpr (is_instance<Row, View> && std::is_same_v<T, S>) {
        if (row.data() == weights_) return columns_.load(weights_);
        if (columns_.is_in_chunks(row.data())) return columns_.template load<false, S>(row.data());
      }
      const OwnColumns<Count> columns = columns_.anew();
      return pack_of([&](int i) -> T { return columns.is_real(i) ? row[columns_[i]] : T{}; });
    }
  }

  OwnColumns<Count> columns_;
  Pack<S, Count> scores_;
  const S* weights_ = nullptr;
};

}  // namespace metamr::detail
