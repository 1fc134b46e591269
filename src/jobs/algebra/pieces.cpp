#include "jobs/algebra/pieces.hpp"

#include <exception>
#include <utility>

#include "metamr/iterate/deadline.hpp"

namespace metamr::algebra {
namespace {

struct GivenUp : std::exception {};

/// The work of a `finishes_in_time`.
class Attempt {
 public:
  static inline thread_local Attempt* present = nullptr;

  Attempt() : outer_(std::exchange(present, this)) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { present = outer_; }

  void add(double operations, double seconds) {
    operations_ += operations;
    if (operations_ > piece_operations && Deadline::has_passed(seconds)) throw GivenUp{};
  }

 private:
  Attempt* outer_;
  double operations_ = 0;
};

}  // namespace

bool finishes_in_time(const std::function<void()>& work) {
  Attempt attempt;
  try {
    work();
    return true;
  } catch (const GivenUp&) {
    return false;
  }
}

void begin_piece(double operations, double seconds) {
  if (Attempt::present != nullptr) Attempt::present->add(operations, seconds);
}

}  // namespace metamr::algebra
