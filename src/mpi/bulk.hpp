#pragma once

#include <cstddef>
#include <exception>
#include <span>

#include "metamr/detail/core/exchange.hpp"
#include "mpi/butterfly.hpp"
#include "mpi/nccl.hpp"

namespace metamr::detail {

/// All-reduces part of a large table, once a barrier has shown that the ranks agree on its layout.
/// It uses only sends and receives, the operations that every CUDA-aware MPI supports on device memory.
class BulkReduce {
 public:
  /// `table` and `inbox` are in `space`. The inbox holds `inbox_bytes` of the largest range.
  BulkReduce(Backend& backend, const Joiner& joiner, Space space, std::byte* table, std::byte* inbox,
             bool at_master = false)
      : backend_(backend), joiner_(joiner), space_(space), table_(table), inbox_(inbox), at_master_(at_master) {}

  static Index inbox_bytes(Index range_bytes) { return range_bytes + alignment; }

  /// Collective. The range starts and ends on cell boundaries, and is the whole table unless that is element-wise.
  void run(const Tiers& tiers, Extent range);

  /// The same for device memory on one tier, by `link`, where rank i of the tier is `peers[i]`.
  void run(Communicator& ranks, Extent range, DeviceLink& link, std::span<const int> peers);

  /// Local work that throws must not leave the other ranks waiting for messages, so its exception is kept for later.
  template <class Work>
  void attempt(const Work& work) {
    try {
      work();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr Index alignment = 256;

  void reduce(Communicator& ranks, Extent range);
  void reduce_at_master(Communicator& ranks, Extent range);
  void halve_and_double(Communicator& ranks, const Butterfly& plan, Extent range, int distance);
  void transfer(Communicator& ranks, int to, View<const std::byte> out, int from, View<std::byte> in);
  void join(bool theirs_first, Extent range);

  View<std::byte> in_table(Extent range) const { return {table_ + range.first, range.count}; }
  View<std::byte> in_inbox(Extent range) const { return {inbox_ + range.first % alignment, range.count}; }

  Backend& backend_;
  const Joiner& joiner_;
  Space space_;
  std::byte* table_;
  std::byte* inbox_;
  bool at_master_;
  DeviceLink* link_ = nullptr;
  std::span<const int> peers_;
  std::exception_ptr failure_;
};

/// Collective. Adds the ranks' packed blocks in the order of the dense allreduce, once each has room for their sum.
/// A small sum is made whole at every step. A large one is split between the ranks, and then gathered.
void reduce_packed(const Tiers& tiers, PackedSum& sum, bool is_small);

}  // namespace metamr::detail
