#include <algorithm>
#include <cstring>
#include <utility>

#include "metamr/detail/cuda/each.cuh"
#include "metamr/detail/cuda/fixed_point.hpp"
#include "metamr/detail/cuda/tuning.hpp"

namespace metamr::detail {
namespace {

/// Room for a floating value to lie about 2²⁰ times above or below its cell's first.
int least_words(const FixedFormat& format) {
  return static_cast<int>(divide_up(format.cell_bytes, sizeof(int))) + (format.floats() ? 1 : 0);
}

/// Gives floating cells up to `spare_words` more than they need. Returns the shared bytes of all windows.
Index lay_out_windows(View<FixedTable> tables, int spare_words) {
  Index bytes = 0;
  const auto take = [&](Index count) {
    return static_cast<int>(std::exchange(bytes, bytes + round_up(count, cuda_tuning::packet_bytes)));
  };
  for (FixedTable& table : tables) {
    const bool floats = table.format.floats();
    table.words = std::min(least_words(table.format) + (floats ? spare_words : 0), most_window_words);
    table.words_offset = take(table.cells * table.words * Index{sizeof(int)});
    table.bases_offset = take(floats ? table.cells * Index{sizeof(short)} : 0);
  }
  return bytes;
}

struct RoundCell {
  FixedTable table;
  const std::int64_t* digits;
  Destination out;

  __device__ void operator()(Index cell) const {
    if (out.skip != nullptr && *out.skip != 0) return;
    const int bytes = table.format.cell_bytes;
    std::byte* const to = out.table + table.table_offset + cell * bytes;
    if (!table.format.floats()) {
      const std::int64_t sum = digit_of(cell, 0);
      memcpy(to, &sum, bytes);
    } else if (bytes == sizeof(float)) {
      *reinterpret_cast<float*>(to) = static_cast<float>(value_of(cell));
    } else {
      *reinterpret_cast<double*>(to) = value_of(cell);
    }
  }

  __device__ std::int64_t digit_of(Index cell, int i, int copy) const {
    return digits[(copy * table.format.digits() + i) * table.cells + cell];
  }

  /// Over all copies.
  __device__ std::int64_t digit_of(Index cell, int i) const {
    std::uint64_t sum = 0;
    for (int copy = 0; copy < digit_copies; ++copy) sum += digit_of(cell, i, copy);
    return static_cast<std::int64_t>(sum);
  }

  /// Once their carries are made, the digits depend only on the sum. Those of its magnitude cannot cancel.
  __device__ double value_of(Index cell) const {
    const int count = table.format.digits() - 1;
    std::int64_t flags = 0;
    for (int copy = 0; copy < digit_copies; ++copy) flags |= digit_of(cell, count, copy);
    if (flags == nan_flags) return nan("");
    if (flags != 0) return flags == plus_infinity_flag ? highest<double> : lowest<double>;
    std::int64_t carry = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) carry = (carry + digit_of(cell, i)) >> digit_bits;
    const int sign = carry < 0 ? -1 : 1;
    double magnitude = 0;
    carry = 0;
    for (int i = 0; i < count || carry != 0; ++i, carry >>= digit_bits) {
      if (i < count) carry += sign * digit_of(cell, i);
      const std::int64_t digit = carry & ((1 << digit_bits) - 1);
      if (digit != 0) magnitude += ldexp(static_cast<double>(digit), table.format.least_exponent + i * digit_bits);
    }
    return sign * magnitude;
  }
};

}  // namespace

std::optional<FixedPlan> plan_fixed_point(const CudaContext& cuda, const FixedWork& work, View<FixedTable> tables) {
  using namespace cuda_tuning;  // NOLINT(google-build-using-namespace): this function applies them
  if (work.records < many_records || work.widest > most_fixed_width) return std::nullopt;
  const Index shared = cuda.shared_bytes - static_shared_bytes;
  const Index least_bytes = lay_out_windows(tables, 0);
  if (least_bytes > shared * 3 / 4) return std::nullopt;

  // Larger teams repeat each other's scalar work, but a warp then has fewer rows to keep.
  FixedPlan plan;
  const auto warp_bytes = [&] { return std::max<Index>(warp / plan.lanes * work.row_bytes, 1); };
  const auto warps = [&] { return std::min<Index>((shared - least_bytes) / warp_bytes(), fixed_threads / warp); };
  while (plan.lanes < warp && warps() < least_fixed_warps) plan.lanes *= 2;
  if (warps() < least_fixed_warps) return std::nullopt;
  const Index staged_bytes = warps() * warp_bytes();

  // Windows grow into what is left, but for a share that stays the first-level cache.
  int spare_words = most_window_words;
  while (spare_words > 0 && lay_out_windows(tables, spare_words) + staged_bytes > shared * 7 / 8) --spare_words;
  plan.window_bytes = static_cast<int>(lay_out_windows(tables, spare_words));
  for (FixedTable& table : tables) {
    table.digits_offset = std::exchange(plan.digits, plan.digits + digit_copies * table.cells * table.format.digits());
  }

  plan.grid = {.threads = static_cast<int>(warps() * warp),
               .shared_bytes = static_cast<int>(plan.window_bytes + staged_bytes)};
  const Index resident = resident_blocks(cuda, work.kernel, plan.grid);
  if (resident == 0) return std::nullopt;
  // A team sums a single value in its registers, so its chain of records is kept short.
  const Index turns = divide_up(work.records, plan.grid.threads / plan.lanes);
  plan.grid.blocks = static_cast<int>(std::min(turns, divide_up(turns, resident * records_per_chain) * resident));
  return plan;
}

void round_digits(const CudaContext& cuda, const FixedTable& table, const std::int64_t* digits, Destination out) {
  if (table.cells > 0) launch_each(cuda, table.cells, RoundCell{table, digits + table.digits_offset, out});
}

}  // namespace metamr::detail
