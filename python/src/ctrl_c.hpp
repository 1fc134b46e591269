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
    sigaction(SIGINT, nullptr, &earlier);
    if ((earlier.sa_flags & SA_SIGINFO) != 0 || earlier.sa_handler == SIG_IGN || earlier.sa_handler == SIG_DFL) return;
    is_listening_ = true;
    pressed = false;
    struct sigaction action = earlier;
    action.sa_handler = [](int number) {
      pressed = true;
      earlier.sa_handler(number);
    };
    sigaction(SIGINT, &action, nullptr);
  }
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;

  ~CtrlC() {
    if (is_listening_) sigaction(SIGINT, &earlier, nullptr);
  }

  /// Never null, as all ranks of a fit must have a flag if one has.
  const std::atomic<bool>* flag() const { return is_listening_ ? &pressed : &never; }

 private:
  static inline struct sigaction earlier {};
  static inline std::atomic<bool> pressed = false;
  static inline const std::atomic<bool> never = false;
  bool is_listening_ = false;
};

}  // namespace metamr::python
