#include "cli/signal_watch.hpp"

#include <mpi.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <iostream>
#include <mutex>

namespace metamr::cli {
namespace {

using namespace std::chrono_literals;

/// After a signal, SIGALRM ends a process that hangs this long.
constexpr unsigned patience_seconds = 10;

sem_t wake;
std::atomic<int> caught = 0;
std::mutex saving;
bool model_is_saved = false;

void note_signal(int number) {
  if (int none = 0; !caught.compare_exchange_strong(none, number)) return;
  ::alarm(patience_seconds);
  ::sem_post(&wake);
}

void watch(int rank, bool can_abort) {
  while (::sem_wait(&wake) != 0) {
  }
  if (caught == 0) return;
  const std::lock_guard no_save_begins{saving};
  if (rank != 0) std::this_thread::sleep_for(1s);  // if rank 0 has the signal too, it speaks for all
  std::cerr << "metamr: " + stopped_by(caught) +
                   (model_is_saved ? "; the model is saved, but other outputs may be missing\n" : "; nothing was saved\n");
  if (can_abort) abort_ranks(caught);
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

SignalWatch::SignalWatch() {
  int rank = 0;
  int ranks = 1;
  int threading = MPI_THREAD_SINGLE;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Query_thread(&threading);
  thread_ = std::thread{watch, rank, ranks > 1 && threading == MPI_THREAD_MULTIPLE};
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

void abort_ranks(int signal) {
  std::this_thread::sleep_for(100ms);  // a launcher drops what it has not yet read of standard error
  MPI_Abort(MPI_COMM_WORLD, status_after(signal));
}

std::string stopped_by(int signal) { return signal == SIGINT ? "stopped by SIGINT" : "stopped by SIGTERM"; }

}  // namespace metamr::cli
