#pragma once

#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "metamr/core/stopwatch.hpp"
#include "metamr/mpi/ranks.hpp"
#include "mpi/communicator.hpp"

namespace metamr::detail {

/// Finds the ranks that a long wait is for. The peer that a rank waits for may be waiting itself, so one rank calls the
/// roll: all that wait answer, and the silent ones are awaited. Higher ranks call later, and not if another has.
class StallWatch {
 public:
  /// What it keeps of one wait, in seconds of its clock.
  struct State {
    std::optional<double> start;
    std::optional<double> first_look;
    double last_look = 0;
    double quiet_until = 0;
    std::optional<double> call;  ///< while it awaits answers
    bool is_noticed = false;
  };

  /// `ranks` serves nothing else. `names` has the number that each goes by.
  StallWatch(std::shared_ptr<Communicator> ranks, std::vector<int> names, StallOptions options);
  StallWatch(const StallWatch&) = delete;
  StallWatch& operator=(const StallWatch&) = delete;
  ~StallWatch();

  /// Local, for any thread that waits. Throws once a stall is fatal.
  void look(State& wait);

 private:
  static constexpr double never = -std::numeric_limits<double>::infinity();

  void receive(double now);
  void follow_calls(State& wait, double now);
  void conclude(State& wait, double now);
  void send_to_others(const std::vector<int>& message);
  void send(int to, const std::vector<int>& message);
  bool sends_are_done();

  std::shared_ptr<Communicator> ranks_;
  std::vector<int> names_;
  StallOptions options_;
  double grace_;    ///< for answers
  double stagger_;  ///< by which this rank calls later than rank 0
  Stopwatch clock_;
  std::mutex mutex_;
  std::vector<double> heard_;  ///< when each rank last was
  double lower_call_ = never;
  double any_call_ = never;
  Requests sends_;
};

/// One wait for other ranks, by messages or on shared memory. Its polls throw after a fatal stall or a rank's death.
class Wait {
 public:
  explicit Wait(const Communicator& ranks) : watch_(ranks.watch()), revocation_(ranks.revocation()) {}

  bool is_watched() const { return watch_ != nullptr || revocation_ != nullptr; }

  /// After each poll that found nothing. A short wait never reads the clock.
  void poll() {
    if (is_watched() && ++polls_ % 16 == 0) look();
  }

  void look() {
    if (revocation_ != nullptr && !revocation_->is_intact()) fail(revocation_->cause());
    if (watch_ != nullptr) watch_->look(state_);
  }

 private:
  StallWatch* watch_;
  RevocationGroup* revocation_;
  Index polls_ = 0;
  StallWatch::State state_;
};

}  // namespace metamr::detail
