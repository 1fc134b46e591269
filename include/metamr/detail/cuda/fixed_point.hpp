#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "metamr/core/executor.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/cuda/launch.hpp"

// Keyed sums by integer atomics. They round nothing, so their order does not show in the result.
//
// Each cell is a fixed-point number in device memory that spans its type's whole range. A block keeps a window of it in
// shared memory, around the first value that it adds there. Only bits outside the window go to device memory at once.

namespace metamr::detail {

inline constexpr int digit_bits = 24;  ///< in 64, so that a digit takes 2³⁹ additions before its carries are made
inline constexpr int word_bits = 32;
inline constexpr int most_window_words = 9;  ///< the whole range of a float

/// Blocks take turns among this many copies of the digits, as atomics on one address are slow.
inline constexpr int digit_copies = 4;

/// How a type's values lie in a fixed-point number.
struct FixedFormat {
  int cell_bytes = 0;
  int precision = 0;       ///< 0 for an integer, which wraps round, and has one digit
  int least_exponent = 0;  ///< of bit 0
  int bits = 0;            ///< of the largest value

  METAMR_INLINE constexpr bool floats() const { return precision > 0; }

  /// Those of a floating type have room for a window's carry. The last holds flags for the infinities.
  METAMR_INLINE constexpr int digits() const {
    return floats() ? (greater(bits, most_window_words * word_bits) + 2 * word_bits) / digit_bits + 2 : 1;
  }
};

inline constexpr unsigned plus_infinity_flag = 1;
inline constexpr unsigned minus_infinity_flag = 2;
inline constexpr unsigned nan_flags = plus_infinity_flag | minus_infinity_flag;

template <class T>
METAMR_INLINE constexpr FixedFormat fixed_format() {
  using Limits = std::numeric_limits<T>;
  constexpr int least = Limits::min_exponent - Limits::digits;
  if (std::is_integral_v<T>) return {.cell_bytes = sizeof(T)};
  return {sizeof(T), Limits::digits, least, Limits::max_exponent - least};
}

/// One table of a reduce. Its words and digits are arrays with an element for each cell.
struct FixedTable {
  FixedFormat format;
  Index cells = 0;
  Index table_offset = 0;  ///< in the reduce's bytes

  // The plan sets these.
  int words = 0;            ///< of a window
  int words_offset = 0;     ///< in shared memory
  int bases_offset = 0;     ///< in shared memory: each window's lowest bit, with a bias, or 0 until it has a value
  Index digits_offset = 0;  ///< among the digits of all tables
};

struct FixedWork {
  Index records = 0;
  Index widest = 0;     ///< of the reduce's rows
  Index row_bytes = 0;  ///< of a record's features in shared memory
  const void* kernel = nullptr;
};

struct FixedPlan {
  LaunchShape grid;
  int lanes = 1;
  int window_bytes = 0;  ///< of all tables. Each warp's rows follow.
  Index digits = 0;
};

/// Nothing if the job is short, if it emits long rows, or if its windows do not fit in shared memory.
std::optional<FixedPlan> plan_fixed_point(const CudaContext& cuda, const FixedWork& work, View<FixedTable> tables);

/// Queues the rounding of one table's digits into its cells.
void round_digits(const CudaContext& cuda, const FixedTable& table, const std::int64_t* digits, Destination out);

}  // namespace metamr::detail
