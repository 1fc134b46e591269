#include "metamr/mpi/environment.hpp"

#include "metamr/core/error.hpp"
#include "mpi/communicator.hpp"

namespace metamr {

MpiEnvironment::MpiEnvironment() {
  if (detail::mpi_is_running()) return;
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended != 0) detail::fail("MPI has ended and cannot start again: keep one MpiEnvironment for the whole program");
  int provided = 0;
  detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
  owns_mpi_ = true;
}

MpiEnvironment::~MpiEnvironment() {
  if (owns_mpi_ && detail::mpi_is_running()) MPI_Finalize();
}

}  // namespace metamr
