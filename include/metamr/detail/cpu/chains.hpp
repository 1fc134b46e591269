#pragma once

#include <cstddef>

#include "metamr/core/level.hpp"
#include "metamr/detail/core/function_ref.hpp"
#include "metamr/detail/job/layout.hpp"

// How the CPU shares records among threads and joins their tables. None of it depends on a user's types, so it is
// compiled once.

namespace metamr::detail {

/// A reduce's Layout with its types erased.
struct ErasedLayout {
  template <class Reduce>
  explicit ErasedLayout(const Layout<Reduce>& typed)
      : layout(&typed),
        bytes(typed.bytes),
        elementwise(Layout<Reduce>::elementwise),
        join([](const void* erased, std::byte* left, const std::byte* right) {
          static_cast<const Layout<Reduce>*>(erased)->join(left, right);
        }),
        copy_cells([](const void* erased, std::byte* to, const std::byte* from) {
          static_cast<const Layout<Reduce>*>(erased)->copy_cells(to, from);
        }) {}

  const void* layout;
  Index bytes;
  bool elementwise;
  void (*join)(const void* layout, std::byte* left, const std::byte* right);
  void (*copy_cells)(const void* layout, std::byte* to, const std::byte* from);
};

struct RecordsSize {
  Index count = 0;
  Index width = 0;
};

/// The threads that are worth waking for so many records of `width` elements.
int task_count(const HostLevel& level, Index records, Index width);

/// `on_threads`, without a std::function for each caller.
void on_tasks(int tasks, FunctionRef<void(int)> task);

/// Calls `work` with each of `tasks` even shares of `count` items, on a thread each.
void on_shares(int tasks, Index count, FunctionRef<void(Extent)> work);

/// Joins tables 0 to `count - 1` into table 0, pairwise and in order.
void join_in_order(const ErasedLayout& tables, int count, FunctionRef<std::byte*(int)> table_of);

/// Gives each thread a run of records, which `fold_chain` folds into a table, `chain` of them at a time. Chains, then
/// threads, join pairwise and in order, so rounding grows with the logarithm of the count. Overwrites `out`.
void fold_chains(const HostLevel& level, RecordsSize records, Index chain, const ErasedLayout& tables, std::byte* out,
                 FunctionRef<void(Extent, std::byte*)> fold_chain);

}  // namespace metamr::detail
