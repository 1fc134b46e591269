#include "metamr/mpi/environment.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "metamr/core/error.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/mpi/ranks.hpp"
#include "mpi/communicator.hpp"
#include "mpi/library.hpp"

namespace metamr {
namespace {

/// Collective. In MPI_Finalize, MPICH over UCX has each peer confirm the end of their connection, and answers no more
/// once its own are confirmed. So a rank that has confirmed one from within an earlier call may ask too late, and hang.
/// Only a pause keeps the last call of every rank apart from the first rank's finalize: a message would be a call.
void let_all_ranks_fall_silent() {
  if (detail::mpi_version().find("ch4:ucx") == std::string::npos) return;
  auto world = detail::Communicator::members_of(MPI_COMM_WORLD, true);
  if (world->on_this_node().size() == world->size()) return;
  const Stopwatch clock;
  MPI_Barrier(world->handle());
  const double own_lag = clock.seconds();
  double lag = 0;  // how far apart a collective call leaves these ranks
  MPI_Allreduce(&own_lag, &lag, 1, MPI_DOUBLE, MPI_MAX, world->handle());
  world.reset();
  std::this_thread::sleep_for(std::chrono::duration<double>{0.1 + 2 * lag});
}

}  // namespace

MpiEnvironment::MpiEnvironment() : MpiEnvironment(MpiOptions{}) {}

MpiEnvironment::MpiEnvironment(const MpiOptions& options) {
  if (detail::mpi_is_running()) return;
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended != 0) detail::fail("MPI has ended and cannot start again: keep one MpiEnvironment for the whole program");
  // Under ULFM, the launcher's barrier in MPI_Finalize would wait for the dead. The living meet there anyway.
  if (std::getenv("OMPI_MCA_mpi_ft_enable") != nullptr) ::setenv("OMPI_MCA_async_mpi_finalize", "1", 0);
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
  if (!owns_mpi_ || !detail::mpi_is_running()) return;
  try {
    let_all_ranks_fall_silent();
  } catch (const std::exception&) {  // MPI has failed, and can only be ended
  }
  MPI_Finalize();
}

}  // namespace metamr
