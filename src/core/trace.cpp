#include "metamr/core/trace.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "metamr/core/error.hpp"
#include "metamr/core/trace_recorder.hpp"

#ifdef METAMR_WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace metamr {

struct TraceRecorder::Log {
  using Clock = std::chrono::steady_clock;

  void open(const TraceRange* range, const char* name) {
    if (events.size() + unfinished.size() >= most) return void(has_left_out = true);
    auto known = names.find(name);
    if (known == names.end()) known = names.emplace(name).first;
    const auto thread = std::ranges::find(threads, std::this_thread::get_id()) - threads.begin();
    if (thread == std::ssize(threads)) threads.push_back(std::this_thread::get_id());
    unfinished.emplace_back(range, TraceEvent{&*known, static_cast<int>(thread), Clock::now() - start, {}});
  }

  void close(const TraceRange* range) {
    const auto found = std::ranges::find(unfinished, range, &Unfinished::first);
    if (found == unfinished.end()) return;
    found->second.length = Clock::now() - start - found->second.start;
    events.push_back(found->second);  // within its capacity
    unfinished.erase(found);
  }

  using Unfinished = std::pair<const TraceRange*, TraceEvent>;

  std::size_t most = 0;
  bool has_left_out = false;
  Clock::time_point start = Clock::now();
  std::set<std::string, std::less<>> names;
  std::vector<std::thread::id> threads{std::this_thread::get_id()};
  std::vector<Unfinished> unfinished;
  std::vector<TraceEvent> events;
};

namespace {

std::mutex trace_mutex;
std::atomic<TraceRecorder::Log*> trace_log = nullptr;  ///< changed and followed only under the mutex

template <class Use>
void with_trace_log(const Use& use) {
  if (trace_log.load(std::memory_order_relaxed) == nullptr) return;
  const std::lock_guard lock{trace_mutex};
  if (trace_log != nullptr) use(*trace_log);
}

}  // namespace

TraceRange::TraceRange(const char* name) {
  with_trace_log([&](TraceRecorder::Log& log) { log.open(this, name); });
#ifdef METAMR_WITH_NVTX
  nvtxRangePushA(name);
#endif
}

TraceRange::~TraceRange() {
#ifdef METAMR_WITH_NVTX
  nvtxRangePop();
#endif
  with_trace_log([&](TraceRecorder::Log& log) { log.close(this); });
}

TraceRecorder::TraceRecorder(std::size_t most) : log_(std::make_unique<Log>()) {
  log_->most = most;
  log_->events.reserve(most);
  const std::lock_guard lock{trace_mutex};
  if (trace_log != nullptr) detail::fail("a process can have only one TraceRecorder at a time");
  trace_log = log_.get();
}

TraceRecorder::~TraceRecorder() {
  const std::lock_guard lock{trace_mutex};
  trace_log = nullptr;
}

std::vector<TraceEvent> TraceRecorder::events() const {
  const std::lock_guard lock{trace_mutex};
  return log_->events;
}

bool TraceRecorder::has_left_out() const {
  const std::lock_guard lock{trace_mutex};
  return log_->has_left_out;
}

}  // namespace metamr
