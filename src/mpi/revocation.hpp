#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace metamr::detail {

/// All communicators that are made while some ranks work under ULFM. The first rank to find a death revokes them
/// together, which ends every other rank's wait. Any thread may use it.
class RevocationGroup {
 public:
  /// Collective among the living ranks of `ranks`, which it joins. Needs `mpi_survives_lost_ranks`.
  explicit RevocationGroup(MPI_Comm ranks);
  RevocationGroup(const RevocationGroup&) = delete;
  RevocationGroup& operator=(const RevocationGroup&) = delete;
  ~RevocationGroup();

  /// The one that new communicators join, and that a failed MPI call revokes. Null outside `outlive_lost_ranks`.
  static std::shared_ptr<RevocationGroup> current();
  static void set_current(std::shared_ptr<RevocationGroup> group);

  MPI_Comm ranks() const { return ranks_; }

  void add(MPI_Comm communicator);
  void remove(MPI_Comm communicator);

  /// The first cause is kept.
  void revoke(const std::string& cause);
  bool is_revoked() const { return is_revoked_; }

  /// Once it is revoked.
  const std::string& cause() const { return cause_; }

  /// Lets MPI make progress, and first revokes the group if a rank has died or has revoked its own.
  bool is_intact();

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  std::mutex mutex_;
  std::set<MPI_Comm> members_;
  std::string cause_;
  std::atomic<bool> is_revoked_ = false;
};

}  // namespace metamr::detail
