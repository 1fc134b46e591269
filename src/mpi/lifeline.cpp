#include "mpi/lifeline.hpp"

#include <dlfcn.h>

#include <utility>

#include "metamr/mpi/survivors.hpp"
#include "mpi/communicator.hpp"

namespace metamr {
namespace {

/// Looked up at run time, as a program that was built for Open MPI 4 runs on 5 too.
struct Ulfm {
  int (*revoke)(MPI_Comm) = reinterpret_cast<decltype(revoke)>(dlsym(RTLD_DEFAULT, "MPIX_Comm_revoke"));
  int (*shrink)(MPI_Comm, MPI_Comm*) = reinterpret_cast<decltype(shrink)>(dlsym(RTLD_DEFAULT, "MPIX_Comm_shrink"));
  /// MPICH has the calls too, but no dead rank is ever reported to them.
  const bool* is_enabled = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "ompi_ftmpi_enabled"));
};

const Ulfm& ulfm() {
  static const Ulfm found;
  return found;
}

std::mutex current_line_mutex;
std::shared_ptr<detail::Lifeline> current_line;

}  // namespace

bool mpi_survives_lost_ranks() {
  const auto [revoke, shrink, is_enabled] = ulfm();
  return detail::mpi_is_running() && revoke != nullptr && shrink != nullptr && is_enabled != nullptr && *is_enabled;
}

namespace detail {

Lifeline::Lifeline(MPI_Comm ranks) {
  check_mpi(ulfm().shrink(ranks, &ranks_), "MPIX_Comm_shrink");
  MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
}

Lifeline::~Lifeline() {
  if (!is_cut_ && mpi_is_running()) MPI_Comm_free(&ranks_);
}

std::shared_ptr<Lifeline> Lifeline::current() {
  const std::lock_guard lock{current_line_mutex};
  return current_line;
}

void Lifeline::set_current(std::shared_ptr<Lifeline> line) {
  const std::lock_guard lock{current_line_mutex};
  current_line = std::move(line);
}

void Lifeline::tie(MPI_Comm communicator) {
  const std::lock_guard lock{mutex_};
  is_cut_ ? void(ulfm().revoke(communicator)) : void(tied_.insert(communicator));
}

void Lifeline::untie(MPI_Comm communicator) {
  const std::lock_guard lock{mutex_};
  tied_.erase(communicator);
}

void Lifeline::cut(const std::string& cause) {
  const std::lock_guard lock{mutex_};
  if (is_cut_) return;
  ulfm().revoke(ranks_);
  for (MPI_Comm communicator : tied_) ulfm().revoke(communicator);
  cause_ = cause;
  is_cut_ = true;
}

// Any source includes a dead one, so the probe fails once there is one.
bool Lifeline::holds() {
  int found = 0;
  if (!is_cut_ && MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, ranks_, &found, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
    cut("another rank has died, or its MPI has failed");
  }
  return !is_cut_;
}

}  // namespace detail
}  // namespace metamr
