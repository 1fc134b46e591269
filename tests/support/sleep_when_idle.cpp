// Preloaded into the tests' CPU ranks, so that a rank that waits gives up its core. A rank that only yields loses a
// whole time slice to a busy test beside it. MPICH's own calls do not even yield, and its launcher gives each rank a
// session, and so a scheduling group of its own.

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

extern "C" int sched_yield() noexcept { return usleep(1); }

#ifdef METAMR_TEST_ON_MPICH
/// What MPICH spins on.
extern "C" unsigned ucp_worker_progress(void* worker) {
  constexpr unsigned patience = 16;
  static const auto progress = reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  thread_local unsigned idle_calls = 0;
  const unsigned events = progress(worker);
  idle_calls = events == 0 ? idle_calls + 1 : 0;
  if (idle_calls % patience == patience - 1) sched_yield();
  return events;
}
#endif
