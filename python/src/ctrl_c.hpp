#pragma once

#include <atomic>
#include <csignal>

namespace metamr::python {

/// While it lives, SIGINT sets a flag, and then goes on to the handler that was there: Python's, which only notes it.
/// Other signals, and a SIGINT that is ignored or ends the process, stay as they are. Only one at a time may listen.
class CtrlC {
 public:
  explicit CtrlC(bool listens) {
    if (!listens) return;
    sigaction(SIGINT, nullptr, &earlier_);
    if ((earlier_.sa_flags & SA_SIGINFO) != 0 || earlier_.sa_handler == SIG_IGN || earlier_.sa_handler == SIG_DFL)
      return;
    is_listening_ = true;
    pressed_ = false;
    struct sigaction action = earlier_;
    action.sa_handler = [](int number) {
      pressed_ = true;
      earlier_.sa_handler(number);
    };
    sigaction(SIGINT, &action, nullptr);
  }
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;

  ~CtrlC() {
    if (is_listening_) sigaction(SIGINT, &earlier_, nullptr);
  }

  /// Never null, as all ranks of a fit must have a flag if one has.
  const std::atomic<bool>* flag() const { return is_listening_ ? &pressed_ : &never_; }

 private:
  static inline struct sigaction earlier_ {};
  static inline std::atomic<bool> pressed_ = false;
  static inline const std::atomic<bool> never_ = false;
  bool is_listening_ = false;
};

}  // namespace metamr::python
