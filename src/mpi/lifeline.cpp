#include "mpi/lifeline.hpp"

#include <dlfcn.h>

#include <utility>

#include "metamr/mpi/survivors.hpp"
#include "mpi/communicator.hpp"

namespace metamr {
namespace {

template <class Function>
Function* find_call(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// Looked up at run time, as a program that was built for Open MPI 4 runs on 5 too.
struct Ulfm {
  int (*revoke)(MPI_Comm) = find_call<int(MPI_Comm)>("MPIX_Comm_revoke");
  int (*is_revoked)(MPI_Comm, int*) = find_call<int(MPI_Comm, int*)>("MPIX_Comm_is_revoked");
  int (*get_failed)(MPI_Comm, MPI_Group*) = find_call<int(MPI_Comm, MPI_Group*)>("MPIX_Comm_get_failed");
  int (*shrink)(MPI_Comm, MPI_Comm*) = find_call<int(MPI_Comm, MPI_Comm*)>("MPIX_Comm_shrink");
  /// The calls alone say nothing: Open MPI turns them on by an option, and MPICH's do not outlive a death.
  const bool* is_enabled = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "ompi_ftmpi_enabled"));

  bool works() const { return revoke && is_revoked && get_failed && shrink && is_enabled && *is_enabled; }
};

const Ulfm& ulfm() {
  static const Ulfm found;
  return found;
}

std::mutex current_line_mutex;
std::shared_ptr<detail::Lifeline> current_line;

}  // namespace

bool mpi_survives_lost_ranks() { return detail::mpi_is_running() && ulfm().works(); }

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

// The probe is only for progress: in Open MPI 5.0.9 it tells of neither a death nor a revocation.
bool Lifeline::holds() {
  if (is_cut_) return false;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, ranks_, &found, MPI_STATUS_IGNORE);
  int is_revoked = 0;
  ulfm().is_revoked(ranks_, &is_revoked);
  int deaths = 0;
  if (MPI_Group dead = MPI_GROUP_NULL; ulfm().get_failed(ranks_, &dead) == MPI_SUCCESS) {
    MPI_Group_size(dead, &deaths);
    MPI_Group_free(&dead);
  }
  if (is_revoked != 0 || deaths > 0) cut("another rank has died, or its MPI has failed");
  return !is_cut_;
}

}  // namespace detail
}  // namespace metamr
