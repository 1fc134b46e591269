#include "mpi/nccl.hpp"

#ifdef METAMR_WITH_NCCL

#include <dlfcn.h>
#include <nccl.h>

#include <chrono>
#include <cstring>
#include <future>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"
#include "mpi/butterfly.hpp"
#include "mpi/stall_watch.hpp"

namespace metamr::detail {
namespace {

/// After a call that does not block, earlier versions refuse the thread's next blocking one, which may be the
/// program's.
constexpr int least_nccl_version = NCCL_VERSION(2, 26, 2);

constexpr double opening_seconds = 120;

/// Beyond the limit for stalls, so that a stalled rank is named before NCCL is blamed.
constexpr double grace_seconds = 30;

void* find_in_nccl(const char* name) {
  void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  if (library == nullptr) fail("NCCL cannot be loaded: ", dlerror());
  void* const found = dlsym(library, name);
  if (found == nullptr) fail("NCCL must be 2.26 or later, and this one lacks ", name);
  return found;
}

/// Converts to any pointer to a function.
struct NcclSymbol {
  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(find_in_nccl(name));
  }

  const char* name;
};

/// Found at run time, so that a program starts where there is no NCCL.
struct NcclCalls {
  decltype(&ncclGetVersion) version = NcclSymbol{"ncclGetVersion"};
  decltype(&ncclGetUniqueId) unique_id = NcclSymbol{"ncclGetUniqueId"};
  decltype(&ncclCommInitRankConfig) open = NcclSymbol{"ncclCommInitRankConfig"};
  decltype(&ncclCommAbort) abort = NcclSymbol{"ncclCommAbort"};
  decltype(&ncclCommGetAsyncError) state = NcclSymbol{"ncclCommGetAsyncError"};
  decltype(&ncclGetErrorString) error_name = NcclSymbol{"ncclGetErrorString"};
  decltype(&ncclGetLastError) last_warning = NcclSymbol{"ncclGetLastError"};
  decltype(&ncclGroupStart) start_group = NcclSymbol{"ncclGroupStart"};
  decltype(&ncclGroupEnd) end_group = NcclSymbol{"ncclGroupEnd"};
  decltype(&ncclSend) send = NcclSymbol{"ncclSend"};
  decltype(&ncclRecv) receive = NcclSymbol{"ncclRecv"};
};

/// NCCL does not tell a rank that its peer has given up, and its kernels would spin for ever. So no call here blocks,
/// and a rank that fails sends a notice by MPI, which every wait looks for.
class NcclLink final : public DeviceLink {
 public:
  NcclLink(const Level& level, std::shared_ptr<Communicator> ranks, double stall_seconds)
      : runtime_(shared_runtime(level)), ranks_(std::move(ranks)) {
    check(nccl_.version(&version_));
    if (version_ < least_nccl_version) fail("NCCL must be 2.26 or later, not ", description());
    ncclUniqueId id{};
    if (rank() == 0) runtime_->with_device_current([&] { check(nccl_.unique_id(&id)); });
    broadcast(level, id);
    notice_mark_ = static_cast<int>(std::hash<std::string_view>{}({id.internal, sizeof id.internal}));
    or_give_up([&] {
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      check(nccl_.open(&handle_, ranks_->size(), id, rank(), &config));
      wait_until([] { return true; });
    });
    greet_peers(level);
    patience_ = stall_seconds + grace_seconds;
  }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  // The level's last barrier has shown that no message is on its way.
  ~NcclLink() override {
    close([] {});
    drop_link_notices(*ranks_);
  }

  int rank() const override { return ranks_->rank(); }

  std::string description() const override {
    return text("NCCL ", version_ / 10000, '.', version_ / 100 % 100, '.', version_ % 100);
  }

  void throw_if_failed() const override {
    if (!failure_.empty()) fail("NCCL is closed since an earlier error: ", failure_);
  }

  // NCCL launches from a thread of its own, where the level's stream could mean another, as cudaStreamPerThread does.
  void run(FunctionRef<void()> steps) override {
    const auto queue_and_wait = [&] {
      steps();
      runtime_->note(point_);
      wait_until([&] { return runtime_->has_reached(point_); });
    };
    or_give_up([&] {
      runtime_->note(point_);
      // It closes before `beside`, after an exception, waits for the queue.
      runtime_->beside(point_, [&] { or_give_up(queue_and_wait); });
    });
  }

  void queue_transfer(int to, View<const std::byte> out, int from, View<std::byte> in) override {
    const bool sends = to != nobody && !out.empty();
    const bool receives = from != nobody && !in.empty();
    if (!sends && !receives) return;
    auto* const stream = static_cast<cudaStream_t>(runtime_->native_stream());
    check(nccl_.start_group());
    // The group's end reports their errors.
    if (sends) nccl_.send(out.data(), static_cast<std::size_t>(out.size()), ncclUint8, to, handle_, stream);
    if (receives) nccl_.receive(in.data(), static_cast<std::size_t>(in.size()), ncclUint8, from, handle_, stream);
    check(nccl_.end_group());
    wait_until([] { return true; });  // only now is it in the stream
    if (sends) ranks_->count_sent(out.size());
  }

 private:
  /// NCCL connects two ranks at their first message, so only that shows whether it works.
  void greet_peers(const Level& level) {
    const Butterfly plan{*ranks_};
    std::vector<int> peers{plan.proxy(), plan.extra()};
    for (int distance = 1; plan.proxy() == nobody && distance < plan.width(); distance *= 2)
      peers.push_back(plan.partner(distance));
    Buffer<std::byte> bytes{level, 2};
    run([&] {
      for (const int peer : peers) queue_transfer(peer, bytes.view().slice({0, 1}), peer, bytes.view().slice({1, 1}));
    });
  }

  void check(ncclResult_t result) const {
    if (result == ncclSuccess || result == ncclInProgress) return;
    fail("NCCL failed: ", nccl_.error_name(result), ". ", nccl_.last_warning(nullptr));
  }

  /// And until NCCL has done what it was last asked for.
  void wait_until(FunctionRef<bool()> is_done) {
    Wait wait{*ranks_};
    const Stopwatch clock;
    for (Index poll = 0;; ++poll) {
      ncclResult_t state = ncclSuccess;
      check(nccl_.state(handle_, &state));
      check(state);
      if (state == ncclSuccess && is_done()) return;
      throw_on_notice();
      if (clock.seconds() > patience_) fail("NCCL has not answered for ", patience_, " s");
      wait.poll();
      ranks_->back_off(poll);
    }
  }

  void or_give_up(FunctionRef<void()> work) {
    try {
      runtime_->with_device_current(work);
    } catch (const std::exception& error) {
      const bool is_first = failure_.empty();
      if (is_first) failure_ = error.what();
      close([&] {
        if (is_first && mpi_is_running() && !ranks_->is_revoked()) send_notices();
      });
      throw;
    }
  }

  void send_notices() {
    std::vector<int> notice(2 + failure_.size() / sizeof(int), 0);
    notice[0] = notice_mark_;
    std::memcpy(&notice[1], failure_.c_str(), failure_.size() + 1);
    const View<const std::byte> bytes{reinterpret_cast<const std::byte*>(notice.data()),
                                      std::ssize(notice) * Index{sizeof(int)}};
    Requests requests;
    for (int to = 0; to < ranks_->size(); ++to) {
      if (to != rank()) ranks_->start_send(to, bytes, link_tag, requests);
    }
    ranks_->wait_for(requests);
  }

  void throw_on_notice() {
    const auto notice = ranks_->receive_any(link_tag);
    if (!notice || notice->second[0] != notice_mark_) return;
    failure_ = text("on rank ", notice->first, ", ", reinterpret_cast<const char*>(&notice->second[1]));
    fail(failure_);
  }

  // This ends the kernels at once, but may return only when the node's other ranks have closed too, so the wait has an
  // end. NCCL selects its thread's current GPU on the way, which must not open another.
  void close(FunctionRef<void()> meanwhile) {
    if (handle_ == nullptr) return meanwhile();
    std::packaged_task<void()> closing{
        [runtime = runtime_, abort = nccl_.abort, handle = std::exchange(handle_, nullptr)]() mutable {
          std::exchange(runtime, nullptr)->with_device_current([&] { abort(handle); });
        }};
    const std::future<void> closed = closing.get_future();
    std::thread{std::move(closing)}.detach();
    meanwhile();
    closed.wait_for(std::chrono::seconds{10});
  }

  NcclCalls nccl_;
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Communicator> ranks_;
  ncclComm_t handle_ = nullptr;
  int version_ = 0;
  double patience_ = opening_seconds;
  int notice_mark_ = 0;  ///< a notice that nobody took can reach a later communicator
  QueuePoint point_;
  std::string failure_;
};

}  // namespace

std::shared_ptr<DeviceLink> open_nccl(const Level& level, const std::shared_ptr<Communicator>& ranks,
                                      double stall_seconds) {
  return std::make_shared<NcclLink>(level, ranks, stall_seconds);
}

}  // namespace metamr::detail

#else

namespace metamr::detail {

std::shared_ptr<DeviceLink> open_nccl(const Level& /*level*/, const std::shared_ptr<Communicator>& /*ranks*/,
                                      double /*stall_seconds*/) {
  fail("NCCL needs a build with METAMR_WITH_NCCL");
}

}  // namespace metamr::detail

#endif
