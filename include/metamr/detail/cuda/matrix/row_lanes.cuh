#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <type_traits>

#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/detail/cuda/groups.cuh"

namespace metamr::detail {

/// A team of up to a warp, whose lanes stride over rows in memory, `Unroll` elements at a time.
template <int Unroll>
class RowLanes {
 public:
  static constexpr bool holds_rows = false;

  __device__ explicit RowLanes(int lanes) : group_(lanes) {}

  __device__ __forceinline__ int lane() const { return group_.lane(); }
  __device__ __forceinline__ int lanes() const { return group_.lanes(); }
  __device__ __forceinline__ bool leads() const { return lane() == 0; }

  /// Under its own mask, each team would go on alone.
  __device__ __forceinline__ void sync() const {
    if (group_.lanes() == 1) return;
    __activemask() == tiles::all_lanes ? __syncwarp() : group_.sync();
  }

  template <class Op, class Row>
  __device__ __forceinline__ typename Op::value_type fold(const Op& op, const Row& row) const {
    using T = typename Op::value_type;
    T total = op.identity();
    for_own_columns(row.size(), [&](int c) { total = quickly(op, total, static_cast<T>(row[c])); });
    return join_lanes(op, total);
  }

  template <class Op, class T, class Row>
  __device__ __forceinline__ void combine(const Op& op, View<T> cells, const Row& row) const {
    write(cells, [&](int c) { return op(cells[c], static_cast<T>(row[c])); });
  }

  template <class T, class Row>
  __device__ __forceinline__ void assign(View<T> cells, const Row& row) const {
    write(cells, [&](int c) { return static_cast<T>(row[c]); });
  }

 protected:
  template <class Op, class T>
  __device__ __forceinline__ T join_lanes(const Op& op, T own) const {
    return group_.lanes() == 1 ? own : group_.all_reduce(Quickly<Op>{op}, own);
  }

  /// Min and Max in one instruction, not three.
  template <class Op, class T>
  static __device__ __forceinline__ T quickly(const Op& op, T a, T b) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<Op, Min<float>>) {
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    } else if constexpr (std::is_same_v<Op, Max<float>>) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    } else {
      return op(a, b);
    }
#else
    return op(a, b);
#endif
  }

 private:
  template <class Op>
  struct Quickly {
    const Op& op;

    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
      return quickly(op, a, b);
    }
  };

  template <class Work>
  __device__ __forceinline__ void for_own_columns(Index size, const Work& work) const {
    const int count = static_cast<int>(size);
    const int step = group_.lanes();
    int c = lane();
#pragma unroll 1
    for (; c + (Unroll - 1) * step < count; c += Unroll * step) {
#pragma unroll
      for (int i = 0; i < Unroll; ++i) work(c + i * step);
    }
#pragma unroll 1
    for (; c < count; c += step) work(c);
  }

  /// Reads a batch before it writes any, as the compiler must assume that a write changes what the next value reads.
  template <class T, class Value>
  __device__ __forceinline__ void write(View<T> cells, const Value& value) const {
    const int count = static_cast<int>(cells.size());
    const int step = group_.lanes();
    int c = lane();
#pragma unroll 1
    for (; c + (Unroll - 1) * step < count; c += Unroll * step) {
      Pack<T, Unroll> batch;
#pragma unroll
      for (int i = 0; i < Unroll; ++i) batch[i] = value(c + i * step);
#pragma unroll
      for (int i = 0; i < Unroll; ++i) cells[c + i * step] = batch[i];
    }
#pragma unroll 1
    for (; c < count; c += step) cells[c] = value(c);
  }

  SubWarp group_;
};

}  // namespace metamr::detail
