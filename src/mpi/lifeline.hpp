#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace metamr::detail {

/// Ties together all communicators that are made while some ranks work under ULFM. The first rank to find a death cuts
/// it, which revokes them, and so ends every other rank's wait. Any thread may use it.
class Lifeline {
 public:
  /// Collective among the living ranks of `ranks`, which it joins. Needs `mpi_survives_lost_ranks`.
  explicit Lifeline(MPI_Comm ranks);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

  /// The one that new communicators are tied to, and that a failed MPI call cuts. Null outside `outlive_lost_ranks`.
  static std::shared_ptr<Lifeline> current();
  static void set_current(std::shared_ptr<Lifeline> line);

  MPI_Comm ranks() const { return ranks_; }

  void tie(MPI_Comm communicator);
  void untie(MPI_Comm communicator);

  /// The first cause is kept.
  void cut(const std::string& cause);
  bool is_cut() const { return is_cut_; }

  /// Once it is cut.
  const std::string& cause() const { return cause_; }

  /// Lets MPI make progress, and cuts it if a rank has died or has cut its own. Returns whether it is still whole.
  bool holds();

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  std::mutex mutex_;
  std::set<MPI_Comm> tied_;
  std::string cause_;
  std::atomic<bool> is_cut_ = false;
};

}  // namespace metamr::detail
