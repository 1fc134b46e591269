#pragma once

#include <functional>
#include <string>
#include <thread>

#include "metamr/core/level.hpp"

// What SIGINT and SIGTERM do while no checkpoint takes them: say what is lost, and end all ranks.

namespace metamr::cli {

/// Local. From now on a signal waits for a SignalWatch. One that the process was told to ignore stays ignored.
void catch_stop_signals();

/// Local, before MPI starts. Whether a SignalWatch must be able to call MPI: only MPICH's launcher needs to be told.
bool signals_need_mpi();

/// Acts on a caught signal, from a thread of its own. A process has one, which lives while MPI runs.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

 private:
  std::thread thread_;
};

/// Collective. A signal waits for `save`, and afterwards says that the model is saved, unless that has thrown.
void save_despite_signals(const Level& level, const std::function<void()>& save);

/// Local. Has MPI end all ranks, once the launcher has had time to read what this one wrote.
void abort_all_ranks(int status);

/// Local. Sees to it that the launcher, if any, reports a failure: once MPICH's has passed on a signal, it may report 0
/// whatever the ranks exit with. Several ranks end here, with `status_after(signal)`; a lone one must end next.
void fail_launcher(int signal, int ranks);

constexpr int status_after(int signal) { return 128 + signal; }

/// Such as "stopped by SIGINT".
std::string stopped_by(int signal);

}  // namespace metamr::cli
