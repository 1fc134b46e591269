#pragma once

#include <chrono>
#include <cmath>
#include <thread>

#include "metamr/iterate/deadline.hpp"

namespace test {

/// A Deadline that has run out, or with `is_own` false, one that never does.
struct PassedDeadline : metamr::Deadline {
  explicit PassedDeadline(bool is_own = true) : Deadline(is_own ? 0 : HUGE_VAL) {
    std::this_thread::sleep_for(std::chrono::duration<double>{grace_seconds});
  }
};

}  // namespace test
