#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/view.hpp"
#include "mpi/revocation.hpp"

namespace metamr::detail {

/// In place of a rank: no peer.
inline constexpr int nobody = -1;

/// Keeps the kinds of message on one communicator apart.
enum Tag : int { exchange_tag, shipment_tag, status_tag, roll_tag, link_tag, unused_tag };

using Requests = std::vector<MPI_Request>;

template <class T>
View<std::byte> bytes_of(T& value) {
  return {reinterpret_cast<std::byte*>(&value), sizeof value};
}

/// Throws Error unless `code` is MPI_SUCCESS, and then revokes any current RevocationGroup.
void check_mpi(int code, const char* call);

/// Between MPI_Init and MPI_Finalize, unless it is abandoned.
bool mpi_is_running();

struct FatalStall {
  int rank;  ///< that is to blame
  std::string cause;
};

/// After a fatal stall, messages are left on their way, and any collective call would hang. The first cause is kept.
void abandon_mpi(FatalStall why);

/// Null until then.
const FatalStall* fatal_stall();

/// For a failure, after which their memory goes. Leaves `requests` empty.
void cancel(Requests& requests) noexcept;

class StallWatch;

/// Owns a communicator, which may be null. Messages between two ranks arrive in order.
class Communicator {
 public:
  /// Collective on `parent`, from which it was just made.
  Communicator(MPI_Comm owned, MPI_Comm parent);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  /// Collective. The ranks that ask to be members, in their order; a null communicator on the others.
  static std::shared_ptr<Communicator> members_of(MPI_Comm parent, bool member);

  /// Collective. The ranks that give the same `group`, whose messages stay apart from these.
  std::shared_ptr<Communicator> split(int group) const;

  /// Collective. The ranks on this node.
  Communicator on_this_node() const;

  explicit operator bool() const { return handle_ != MPI_COMM_NULL; }
  MPI_Comm handle() const { return handle_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  Index bytes_sent() const { return bytes_sent_; }
  void count_sent(Index bytes) { bytes_sent_ += bytes; }

  /// With more ranks than cores, a waiting rank must give its core up at once.
  bool crowded() const { return crowded_; }
  void set_crowded(bool crowded) { crowded_ = crowded; }

  /// Null if waits are not watched. Those that are split from this one take it over.
  StallWatch* watch() const { return watch_.get(); }
  void set_watch(std::shared_ptr<StallWatch> watch) { watch_ = std::move(watch); }

  /// Null unless it was made where ranks outlive a death.
  RevocationGroup* revocation() const { return revocation_.get(); }
  bool is_revoked() const { return revocation_ && revocation_->is_revoked(); }

  /// Sends and receives at once, in host or device memory, and waits for both. Either peer may be `nobody`.
  /// Below 1 GiB the message that arrives may be shorter than `in`.
  void transfer(int to, View<const std::byte> out, int from, View<std::byte> in);

  /// The same for the size of the next transfer. Returns that of `from`, or 0.
  Index transfer_size(int to, Index size, int from);

  /// Sends to all other ranks at once, and waits.
  void send_to_all(View<const std::byte> out);

  /// These add to `requests`, and do not block.
  void start_send(int to, View<const std::byte> out, Tag tag, Requests& requests);
  void start_receive(int from, View<std::byte> in, Tag tag, Requests& requests);

  /// Leaves `requests` empty.
  void wait_for(Requests& requests, bool spins = false) const;

  /// The sender and the numbers of a message that has arrived, if any has.
  std::optional<std::pair<int, std::vector<int>>> receive_any(Tag tag) const;

  /// Lets MPI move pending messages along, for a rank that waits outside it.
  void make_progress() const;

  /// Gives up the core after a poll, counted from 0, that found nothing.
  void back_off(Index poll) const;

  /// Collective, for setting up.
  template <class T>
  std::vector<T> all_gather(const T& mine) const {
    std::vector<T> all(size_);
    check_mpi(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, handle_), "MPI_Allgather");
    return all;
  }

  /// The same for lists of any lengths.
  template <class T>
  std::vector<std::vector<T>> all_gather_lists(std::vector<T> mine) const {
    const std::vector<std::size_t> sizes = all_gather(mine.size());
    mine.resize(std::max<std::size_t>(std::ranges::max(sizes), 1));
    std::vector<T> padded(mine.size() * sizes.size());
    const auto bytes = static_cast<int>(mine.size() * sizeof(T));
    check_mpi(MPI_Allgather(mine.data(), bytes, MPI_BYTE, padded.data(), bytes, MPI_BYTE, handle_), "MPI_Allgather");
    std::vector<std::vector<T>> lists(sizes.size());
    for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
      const T* const first = padded.data() + rank * mine.size();
      lists[rank].assign(first, first + sizes[rank]);
    }
    return lists;
  }

 private:
  MPI_Comm handle_;
  int rank_ = 0;
  int size_ = 0;
  bool crowded_ = false;
  Index bytes_sent_ = 0;
  Requests requests_;
  std::shared_ptr<StallWatch> watch_;
  std::shared_ptr<RevocationGroup> revocation_ = RevocationGroup::current();
};

}  // namespace metamr::detail
