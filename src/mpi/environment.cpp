#include "metamr/mpi/environment.hpp"

#include <cstdlib>

#include "metamr/core/error.hpp"
#include "metamr/mpi/ranks.hpp"
#include "mpi/communicator.hpp"
#include "mpi/library.hpp"

namespace metamr {

MpiEnvironment::MpiEnvironment(const MpiOptions& options) {
  if (detail::mpi_is_running()) return;
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended != 0) detail::fail("MPI has ended and cannot start again: keep one MpiEnvironment for the whole program");
  const int wanted = options.any_thread ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
  int provided = 0;
  detail::check_mpi(MPI_Init_thread(nullptr, nullptr, wanted, &provided), "MPI_Init_thread");
  // Under another MPI's launcher each process would be a job of its own, and all would write the same output.
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto mistake = detail::launch_mistake(mpi_library(), [](const char* name) { return std::getenv(name); });
  if (size == 1 && mistake) {
    MPI_Finalize();
    detail::fail(*mistake);
  }
  owns_mpi_ = true;
}

MpiEnvironment::~MpiEnvironment() {
  if (owns_mpi_ && detail::mpi_is_running()) MPI_Finalize();
}

}  // namespace metamr
