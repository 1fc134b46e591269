#pragma once

#include <cuda_fp16.h>

// What one warp does with tiles: load them, split them into f16 halves, and multiply them. Needs sm_80.
// Shared memory is addressed in pieces of 16 bytes. Four neighbouring lanes are a quad.

namespace matrix_map {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

using Piece = uint4;

__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ __forceinline__ int quad() { return lane() / 4; }
__device__ __forceinline__ int quad_lane() { return lane() % 4; }

/// The shuffle tells the compiler that all lanes agree.
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(all_lanes, static_cast<int>(threadIdx.x / warp_size), 0);
}

__device__ __forceinline__ float quad_sum(float value) {
  value += __shfl_xor_sync(all_lanes, value, 1);
  return value + __shfl_xor_sync(all_lanes, value, 2);
}

__device__ __forceinline__ float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(all_lanes, value, 1));
  return fmaxf(value, __shfl_xor_sync(all_lanes, value, 2));
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// A lane's words of four matrices of 8 pieces each: word `quad_lane()` of piece `quad()`.
struct Fragment {
  unsigned words[4];
};

/// Lanes 8i to 8i + 7 name the pieces of matrix i.
__device__ __forceinline__ Fragment load_matrices(const Piece* piece) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(shared_address(piece))
               : "memory");
  return f;
}

__device__ __forceinline__ Fragment load_transposed(const Piece* piece) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(shared_address(piece))
               : "memory");
  return f;
}

template <int RowStep, int PieceStep>
struct Strided {
  static __device__ int offset(int row, int piece) { return row * RowStep + piece * PieceStep; }
};

/// Rows of 8 pieces, each permuted so that a column of pieces covers all banks.
struct Swizzled {
  static __device__ int offset(int row, int piece) { return row * 8 + (piece ^ row % 8U); }
};

/// A matrix in shared memory, by rows and pieces.
template <class Layout>
struct Tile {
  Piece* corner;

  __device__ Piece* at(int row, int piece) const { return corner + Layout::offset(row, piece); }
  __device__ float* word(int row, int column) const {
    return reinterpret_cast<float*>(at(row, column / 4)) + column % 4;
  }

  /// 16 rows of the pieces `piece` and `piece + 2`, as the left operand of a product.
  __device__ Fragment load(int row, int piece) const {
    return load_matrices(at(row + lane() % 16, piece + lane() / 16 * 2));
  }

  __device__ void store(int row, int piece, const Fragment& f) const {
#if __CUDA_ARCH__ >= 900
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(at(row + lane() % 16, piece + lane() / 16 * 2))),
                 "r"(f.words[0]), "r"(f.words[1]), "r"(f.words[2]), "r"(f.words[3])
                 : "memory");
#else
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      reinterpret_cast<unsigned*>(at(row + quad() + i % 2 * 8, piece + i / 2 * 2))[quad_lane()] = f.words[i];
    }
#endif
  }
};

/// Eight floats in two pieces split into a piece of high halves and a piece of low ones. A lane pairs the floats that
/// it loads, t and t + 4, so this is where float `index` lands among the halves.
__host__ __device__ constexpr int half_place(int index) { return index / 8 * 8 + index % 4 * 2 + index / 4 % 2; }

/// The inverse of `half_place`.
__host__ __device__ constexpr int float_place(int index) { return index / 8 * 8 + index % 8 / 2 + index % 2 * 4; }

/// A 16 × 16 left operand as high + low. Even words are of row `quad()`, and odd ones of 8 rows on.
struct SplitFragment {
  Fragment high, low;

  __device__ void set(int word, float first, float second) {
    const __half2 rounded = __floats2half2_rn(first, second);
    const __half2 rest = __floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded));
    high.words[word] = reinterpret_cast<const unsigned&>(rounded);
    low.words[word] = reinterpret_cast<const unsigned&>(rest);
  }
};

/// The power of two that takes `largest` into [2^14, 2^15), near the top of f16's range, and its inverse.
struct HalfScale {
  float factor, inverse;

  __device__ explicit HalfScale(float largest) {
    const unsigned exponent = max(__float_as_uint(largest) & 0x7f800000U, 15U << 23U);
    factor = __uint_as_float((268U << 23U) - exponent);
    inverse = __uint_as_float(exponent - (14U << 23U));
  }
};

/// Adds a 16 × 16 by 16 × 8 product. A lane has the sums 2 × `quad_lane()` and the next, for each of its two rows.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const Fragment& left, unsigned upper, unsigned lower) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), "r"(upper), "r"(lower));
}

}  // namespace matrix_map
