#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "metamr/core/backend.hpp"
#include "metamr/core/error.hpp"
#include "metamr/core/random.hpp"

namespace metamr::detail {

/// A GPU's UUID, which is the same in every process.
using GpuId = std::array<std::uint64_t, 2>;

struct GpuShare {
  int choice = 0;  ///< a position in `gpu_choices`
  int ranks = 1;   ///< that run on this GPU
};

/// What falls to one rank of the node that it shares with others.
struct NodeShare {
  GpuShare gpu;
  int cores = 1;
};

/// A place in a level's queue of work.
using QueuePoint = std::shared_ptr<void>;

/// What the engine needs of a leaf, beyond what users get. Every Backend is one.
class Runtime : public Backend {
 public:
  /// Settles the device and thread count, where the user left them open.
  virtual void place(const NodeShare& share) = 0;

  /// Whether the host memory at `address` is as good as that of `allocate_pinned`, and better than any other.
  virtual bool is_pinned(const void* /*address*/) { return false; }

  /// For work that cannot throw: a Fault stored there makes the next fence throw. Null on a CPU.
  virtual FaultBox* fault_box() { return nullptr; }

  /// Writes `order[first + i]` to each `positions[i]`.
  virtual void permute(View<Index> positions, const Permutation& order, Index first) = 0;

  /// Copies row `positions[i]` of `from` to row i of `to`. Rows are whole 4-byte words.
  virtual void gather(MatrixView<std::byte> to, MatrixView<const std::byte> from, View<const Index> positions) = 0;

  /// The same from each address in `rows`, a list in the level's memory. A null address leaves its row as it is.
  virtual void gather(MatrixView<std::byte> to, View<const std::byte* const> rows) = 0;

  /// Copies row i of `from` to row `positions[i]` of `to`. Rows are whole 4-byte words.
  virtual void scatter(MatrixView<std::byte> to, MatrixView<const std::byte> from, const Index* positions) = 0;

  /// Blocks. Lists in order the rows of `cells`, of 4 or 8 bytes, that have a bit set, and returns how many there are.
  virtual Index find_nonzero(MatrixView<const std::byte> cells, Index* positions) = 0;

  /// For a GPU's pairs. Sorts the keys, keeping the order of equal ones, and writes where each came from.
  virtual void sort_keys(View<std::uint64_t> /*keys*/, Index* /*origins*/) { fail("only a GPU sorts keys"); }

  /// Adds to each count all those before it.
  virtual void add_up(View<Index> counts) = 0;

  /// Moves `point` to the present end of the queue. In recorded work, each replay moves it again.
  virtual void note(QueuePoint& /*point*/) {}

  /// Waits until the work before `point` has finished.
  virtual void wait_for(const QueuePoint& /*point*/) {}

  /// Whether it has, without waiting.
  virtual bool has_reached(const QueuePoint& /*point*/) { return true; }

  /// Makes later work follow `point`.
  virtual void follow(const QueuePoint& /*point*/) {}

  /// Starts a copy beside the queue, after earlier such copies and `point`, and moves `point` to the copy's end.
  virtual void copy_beside(void* to, const void* from, Index bytes, QueuePoint& /*point*/) { copy(to, from, bytes); }

  /// What `work` queues or waits for follows `point`, but not what was queued after that. Later work follows both.
  virtual void beside(const QueuePoint& /*point*/, const std::function<void()>& work) { work(); }

  /// Records the work that `enqueue` queues, without running it, and returns a call that queues it cheaply.
  /// Nothing else may borrow scratch memory while that call is in use.
  virtual std::function<void()> record(const std::function<void()>& enqueue) = 0;

  /// The GPUs that `place` may choose from: all that are visible, or the one that is settled already. It does not
  /// throw.
  virtual std::vector<GpuId> gpu_choices() { return {}; }

  /// For work that hands the level's memory to another library.
  virtual void with_device_current(const std::function<void()>& work) { work(); }

  /// The cudaStream_t that work goes to at present. Null on a CPU.
  virtual void* native_stream() { return nullptr; }

  /// Like `allocate`, but from a pool that is kept, so that steady rounds allocate nothing.
  std::byte* borrow_scratch(Index bytes);
  void return_scratch(std::byte* block) noexcept;

  /// A subclass calls it in its destructor, and when memory is short.
  void trim_scratch() noexcept final;

  /// What data sets may take of this level's memory, and what they hold. The rest streams.
  struct DataBudget {
    std::optional<Index> limit{};
    Index held = 0;
  };

  DataBudget& data_budget() { return data_budget_; }

 protected:
  Index idle_scratch_bytes() const;

  /// Recorded work refers to idle blocks, so none is released while this is set.
  void pin_scratch(bool pinned) noexcept { scratch_pinned_ = pinned; }

 private:
  struct ScratchBlock {
    std::byte* data;
    Index bytes;
    bool lent;
  };

  DataBudget data_budget_;
  std::vector<ScratchBlock> scratch_;
  bool scratch_pinned_ = false;
};

}  // namespace metamr::detail
