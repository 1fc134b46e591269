#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "metamr/detail/cuda/fixed_point.hpp"

namespace metamr::detail {

/// Adds `amount` × 2^`position` to a number whose digits are `stride` apart. `amount` has at most 33 bits.
inline __device__ __noinline__ void add_to_digits(unsigned long long* digits, int stride, int position,
                                                  std::int64_t amount) {
  constexpr std::int64_t radix = std::int64_t{1} << digit_bits;
  digits += position / digit_bits * stride;
#pragma unroll 1
  for (amount <<= position % digit_bits; amount != 0; amount /= radix, digits += stride) {
    if (amount % radix != 0) atomicAdd(digits, static_cast<unsigned long long>(amount % radix));
  }
}

/// A block's windows on the cells of one table. Each word is a signed number, so a change of sign carries nothing.
template <class Cell>
class FixedWindows {
 public:
  __device__ FixedWindows(const FixedTable& table, std::byte* shared, std::int64_t* digits)
      : cells_(static_cast<int>(table.cells)),
        count_(table.words),
        words_(reinterpret_cast<int*>(shared + table.words_offset)),
        bases_(reinterpret_cast<unsigned short*>(shared + table.bases_offset)),
        digits_(reinterpret_cast<unsigned long long*>(
            digits + table.digits_offset + blockIdx.x % digit_copies * cells_ * fixed_format<Cell>().digits())) {}

  __device__ __forceinline__ void add(int cell, Cell value) const {
    if constexpr (std::is_floating_point_v<Cell>) {
      add_floating(cell, value);
    } else if constexpr (sizeof(Cell) <= sizeof(int)) {
      atomicAdd(words_ + cell, static_cast<int>(value));
    } else {
      const int carry = add_to_word(words_ + cell, static_cast<std::int64_t>(value));
      if (carry != 0) atomicAdd(words_ + cells_ + cell, carry);
    }
  }

  /// Adds the windows to the digits. All threads call it, after a barrier.
  __device__ __forceinline__ void flush() const {
#pragma unroll 1
    for (int cell = static_cast<int>(threadIdx.x); cell < cells_; cell += static_cast<int>(blockDim.x)) {
#pragma unroll 1
      for (int word = 0; word < count_; ++word) {
        const std::int64_t amount = words_[word * cells_ + cell];
        if (amount == 0) continue;
        if constexpr (std::is_floating_point_v<Cell>) {
          add_to_digits(digits_ + cell, cells_, bases_[cell] - base_bias + word * word_bits, amount);
        } else {
          atomicAdd(digits_ + cell, static_cast<unsigned long long>(amount) << (word * word_bits));
        }
      }
    }
  }

 private:
  /// Is added to a stored base, so that the 0 of a window without one leaves every value outside.
  static constexpr int base_bias = most_window_words * word_bits;

  /// The position of a value that has no bits to add: beyond every window.
  static constexpr int nowhere = 1 << 20;

  /// Returns what is left for the next word.
  static __device__ __forceinline__ int add_to_word(int* word, std::int64_t amount) {
    const unsigned above_least = static_cast<unsigned>(atomicAdd(word, static_cast<int>(amount))) ^ 1U << 31U;
    return static_cast<int>((static_cast<std::uint64_t>(amount) + above_least) >> word_bits);
  }

  __device__ __forceinline__ void add_floating(int cell, Cell value) const {
    constexpr FixedFormat format = fixed_format<Cell>();
    using Bits = std::conditional_t<sizeof(Cell) == 4, std::uint32_t, std::uint64_t>;
    constexpr Bits hidden_bit = Bits{1} << (format.precision - 1);
    constexpr int not_finite = format.bits - format.precision + 2;
    Bits bits;
    memcpy(&bits, &value, sizeof bits);
    const int sign = static_cast<std::make_signed_t<Bits>>(bits) < 0 ? -1 : 1;
    const auto exponent = static_cast<int>(bits << 1U >> format.precision);
    const Bits mantissa = bits % hidden_bit | (exponent > 0 ? hidden_bit : 0);
    const int position = exponent == not_finite || bits << 1U == 0 ? nowhere : greater(exponent - 1, 0);
    const int known = *static_cast<const volatile unsigned short*>(bases_ + cell);

    // Nearly every part ends within two words of a window that is placed already, and takes no loop.
    const auto add_part = [&](int shift, int part) {
      const auto offset = static_cast<unsigned>(position + shift + base_bias - known);
      if (__builtin_expect(offset < static_cast<unsigned>((count_ - 1) * word_bits), 1)) {
        int* const word = words_ + static_cast<int>(offset / word_bits) * cells_ + cell;
        part = add_to_word(word, std::int64_t{part} << offset % word_bits);
        if (part != 0) part = add_to_word(word + cells_, part);
        if (__builtin_expect(part == 0, 1)) return;
        shift += 2 * word_bits - static_cast<int>(offset % word_bits);
      }
      if (position != nowhere) return add_anywhere(cell, base_for(cell, known, position), position + shift, part);
      if (value != 0) note(cell, is_nan(value) ? nan_flags : sign > 0 ? plus_infinity_flag : minus_infinity_flag);
    };
    // A double that came from a float has no low part.
    constexpr int low_bits = format.precision - std::numeric_limits<float>::digits;
    add_part(low_bits, sign * static_cast<int>(mantissa >> low_bits));
    const auto low = static_cast<int>(mantissa % (Bits{1} << low_bits));
    if (low != 0) add_part(0, sign * low);
  }

  __device__ __forceinline__ void note(int cell, unsigned flags) const {
    unsigned long long* const noted = digits_ + (fixed_format<Cell>().digits() - 1) * cells_ + cell;
    if ((*noted & flags) != flags) atomicOr(noted, flags);
  }

  /// The window's lowest bit. The first value puts itself in the middle.
  __device__ __forceinline__ int base_for(int cell, int known, int position) const {
    constexpr FixedFormat format = fixed_format<Cell>();
    if (known != 0) return known - base_bias;
    const int bits = count_ * word_bits;
    const int base = greater(lesser(position - (bits - format.precision) / 2, format.bits - bits), 0);
    const int earlier =
        atomicCAS(bases_ + cell, static_cast<unsigned short>(0), static_cast<unsigned short>(base + base_bias));
    return earlier != 0 ? earlier - base_bias : base;
  }

  __device__ __forceinline__ void add_anywhere(int cell, int base, int position, int part) const {
#pragma unroll 1
    while (part != 0) {
      const auto offset = static_cast<unsigned>(position - base);
      if (offset >= static_cast<unsigned>(count_ * word_bits))
        return add_to_digits(digits_ + cell, cells_, position, part);
      part = add_to_word(words_ + static_cast<int>(offset / word_bits) * cells_ + cell,
                         std::int64_t{part} << offset % word_bits);
      position += word_bits - static_cast<int>(offset % word_bits);
    }
  }

  int cells_;
  int count_;  ///< of a window's words
  int* words_;
  unsigned short* bases_;
  unsigned long long* digits_;
};

}  // namespace metamr::detail
