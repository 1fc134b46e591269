#include "metamr/detail/cpu/chains.hpp"

#include <algorithm>
#include <functional>

#include "cpu/chain_stacks.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/detail/cpu/tuning.hpp"

namespace metamr::detail {

int task_count(const HostLevel& level, Index records, Index width) {
  const Index worthwhile = std::min(records, records * std::max<Index>(width, 1) / cpu_tuning::elements_per_thread);
  return static_cast<int>(std::clamp<Index>(worthwhile, 1, level.threads()));
}

void on_tasks(int tasks, FunctionRef<void(int)> task) { on_threads(tasks, task); }

void on_shares(int tasks, Index count, FunctionRef<void(Extent)> work) {
  const auto run_share = [&](int task) { work(even_share(count, task, tasks)); };
  on_threads(tasks, std::cref(run_share));
}

void join_in_order(const ErasedLayout& tables, int count, FunctionRef<std::byte*(int)> table_of) {
  const bool worth_threads = !tables.elementwise || tables.bytes > 8 * cpu_tuning::elements_per_thread;
  for (int gap = 1; gap < count; gap *= 2) {
    const int pairs = (count + gap - 1) / (2 * gap);
    on_shares(worth_threads ? pairs : 1, pairs, [&](Extent mine) {
      for (auto pair = static_cast<int>(mine.first); pair < mine.end(); ++pair) {
        tables.join(tables.layout, table_of(2 * gap * pair), table_of(2 * gap * pair + gap));
      }
    });
  }
}

void fold_chains(const HostLevel& level, RecordsSize records, Index chain, const ErasedLayout& tables, std::byte* out,
                 FunctionRef<void(Extent, std::byte*)> fold_chain) {
  const int tasks = task_count(level, records.count, records.width);
  ChainStacks stacks{level, tables, tasks, divide_up(divide_up(records.count, tasks), chain)};
  const auto fold_share = [&](int task) {
    const Extent mine = even_share(records.count, task, tasks);
    const Index chains = std::max<Index>(divide_up(mine.count, chain), 1);
    for (Index i = 0; i < chains; ++i) {
      fold_chain(Extent{mine.first + i * chain, std::min(chain, mine.count - i * chain)}, stacks.table(task, i));
      stacks.close(task, i, i + 1 == chains);
    }
  };
  on_threads(tasks, std::cref(fold_share));
  stacks.join_into(out);
}

}  // namespace metamr::detail
