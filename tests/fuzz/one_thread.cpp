// Takes the place of src/core/threads.cpp, so that the fuzzers need no OpenMP run time.

#include "metamr/core/threads.hpp"

namespace metamr {

void on_threads(int tasks, const std::function<void(int)>& task) {
  for (int i = 0; i < tasks; ++i) task(i);
}

int detail::usable_cores() { return 1; }

int detail::choose_threads(int /*requested*/, int /*cores*/) { return 1; }

}  // namespace metamr
