#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "metamr/core/level.hpp"
#include "metamr/detail/core/function_ref.hpp"
#include "mpi/communicator.hpp"

namespace metamr::detail {

/// Messages between the ranks' GPUs that take their turn in the leaf's queue, so that the host need not wait for each.
class DeviceLink {
 public:
  DeviceLink() = default;
  DeviceLink(const DeviceLink&) = delete;
  DeviceLink& operator=(const DeviceLink&) = delete;
  virtual ~DeviceLink() = default;

  virtual int rank() const = 0;
  virtual std::string description() const = 0;

  /// Local. A link that has failed stays so.
  virtual void throw_if_failed() const = 0;

  /// Waits for all that `steps` queues. If the link fails on any rank, this throws on those that still wait.
  virtual void run(FunctionRef<void()> steps) = 0;

  /// Within `run`. Like Communicator::transfer, but it only queues, and the two sides give the same size.
  virtual void queue_transfer(int to, View<const std::byte> out, int from, View<std::byte> in) = 0;
};

/// Collective, within `level.guard`. `ranks` are those of `level`, which all have GPUs. NCCL is loaded only here.
/// A wait for it fails some time after `stall_seconds`.
std::shared_ptr<DeviceLink> open_nccl(const Level& level, const std::shared_ptr<Communicator>& ranks,
                                      double stall_seconds);

/// Local. Ranks that fail at once leave each other's notices unread, and MPI would complain of those.
inline void drop_link_notices(const Communicator& ranks) noexcept {
  if (!mpi_is_running() || ranks.is_revoked()) return;
  try {
    while (ranks.receive_any(link_tag)) continue;
  } catch (const std::exception&) {  // MPI has failed, and nobody is left to tell
  }
}

}  // namespace metamr::detail
