#include "cli/signal_watch.hpp"

#include <mpi.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "metamr/mpi/ranks.hpp"

namespace metamr::cli {
namespace {

using namespace std::chrono_literals;

/// After a signal, SIGALRM ends a process that hangs this long.
constexpr unsigned patience_seconds = 10;

/// For a launcher to read what has been written.
constexpr auto launcher_delay = 100ms;

/// For rank 0 to speak for all ranks and end them, if it has the signal too.
constexpr auto first_rank_delay = 4 * launcher_delay;

sem_t wake;
std::atomic<int> caught = 0;
std::mutex saving;
bool model_is_saved = false;

void note_signal(int number) {
  if (int none = 0; !caught.compare_exchange_strong(none, number)) return;
  ::alarm(patience_seconds);
  ::sem_post(&wake);
}

/// MPICH does not tell its launcher of a lone rank's abort. The launcher does note the status of a rank that has ended
/// while output still comes, so this leaves a child to write an empty line just after this process has gone.
void outlive_by_a_line() {
  const pid_t parent = ::getpid();
  if (::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0) return;  // `fork` would wait for the threads of BLAS
  while (::getppid() == parent) std::this_thread::sleep_for(1ms);
  if (::write(STDERR_FILENO, "\n", 1) == 1) std::this_thread::sleep_for(launcher_delay);
  ::_exit(0);
}

void watch(int rank, int ranks, bool may_call_mpi) {
  while (::sem_wait(&wake) != 0) {
  }
  if (caught == 0) return;
  const std::lock_guard no_save_begins{saving};
  if (rank != 0) std::this_thread::sleep_for(first_rank_delay);
  std::cerr << "metamr: " + stopped_by(caught) +
                   (model_is_saved ? "; the model is saved, but other outputs may be missing\n"
                                   : "; nothing was saved\n");
  if (may_call_mpi) fail_launcher(caught, ranks);
  std::signal(caught, SIG_DFL);  // a shell leaves its loop only for a process that the signal has ended
  std::raise(caught);
}

}  // namespace

void catch_stop_signals() {
  ::sem_init(&wake, 0, 0);
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, note_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

bool signals_need_mpi() { return std::getenv("PMI_RANK") != nullptr && !mpi_library().starts_with("Open MPI"); }

SignalWatch::SignalWatch() {
  int rank = 0;
  int ranks = 1;
  int threading = MPI_THREAD_SINGLE;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Query_thread(&threading);
  thread_ = std::thread{watch, rank, ranks, threading == MPI_THREAD_MULTIPLE};
}

SignalWatch::~SignalWatch() {
  ::sem_post(&wake);
  thread_.join();
}

void save_despite_signals(const Level& level, const std::function<void()>& save) {
  const std::lock_guard signals_wait{saving};
  level.meet();  // no rank has said that nothing was saved
  save();
  model_is_saved = true;
}

void abort_all_ranks(int status) {
  std::this_thread::sleep_for(launcher_delay);
  MPI_Abort(MPI_COMM_WORLD, status);
}

void fail_launcher(int signal, int ranks) {
  if (ranks > 1) {
    abort_all_ranks(status_after(signal));
  } else if (std::getenv("PMI_RANK") != nullptr) {
    outlive_by_a_line();
  }
}

std::string stopped_by(int signal) { return signal == SIGINT ? "stopped by SIGINT" : "stopped by SIGTERM"; }

}  // namespace metamr::cli
