#include "mpi/revocation.hpp"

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

std::mutex current_group_mutex;
std::shared_ptr<detail::RevocationGroup> current_group;

}  // namespace

bool mpi_survives_lost_ranks() { return detail::mpi_is_running() && ulfm().works(); }

namespace detail {

RevocationGroup::RevocationGroup(MPI_Comm ranks) {
  check_mpi(ulfm().shrink(ranks, &ranks_), "MPIX_Comm_shrink");
  MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
}

RevocationGroup::~RevocationGroup() {
  if (!is_revoked_ && mpi_is_running()) MPI_Comm_free(&ranks_);
}

std::shared_ptr<RevocationGroup> RevocationGroup::current() {
  const std::lock_guard lock{current_group_mutex};
  return current_group;
}

void RevocationGroup::set_current(std::shared_ptr<RevocationGroup> group) {
  const std::lock_guard lock{current_group_mutex};
  current_group = std::move(group);
}

void RevocationGroup::add(MPI_Comm communicator) {
  const std::lock_guard lock{mutex_};
  is_revoked_ ? void(ulfm().revoke(communicator)) : void(members_.insert(communicator));
}

void RevocationGroup::remove(MPI_Comm communicator) {
  const std::lock_guard lock{mutex_};
  members_.erase(communicator);
}

void RevocationGroup::revoke(const std::string& cause) {
  const std::lock_guard lock{mutex_};
  if (is_revoked_) return;
  ulfm().revoke(ranks_);
  for (MPI_Comm communicator : members_) ulfm().revoke(communicator);
  cause_ = cause;
  is_revoked_ = true;
}

// The probe is only for progress: in Open MPI 5.0.9 it tells of neither a death nor a revocation.
bool RevocationGroup::is_intact() {
  if (is_revoked_) return false;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, ranks_, &found, MPI_STATUS_IGNORE);
  int is_revoked = 0;
  ulfm().is_revoked(ranks_, &is_revoked);
  int deaths = 0;
  if (MPI_Group dead = MPI_GROUP_NULL; ulfm().get_failed(ranks_, &dead) == MPI_SUCCESS) {
    MPI_Group_size(dead, &deaths);
    MPI_Group_free(&dead);
  }
  if (is_revoked != 0 || deaths > 0) revoke("another rank has died, or its MPI has failed");
  return !is_revoked_;
}

}  // namespace detail
}  // namespace metamr
