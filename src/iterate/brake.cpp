#include "metamr/iterate/brake.hpp"

#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

namespace metamr {

Brake::Brake(Level level, Slowdown slowdown) : level_(std::move(level)), slowdown_(std::move(slowdown)) {}

double Brake::factor_in(Index round) const {
  const double factor = slowdown_ ? slowdown_(level_.rank(), round) : 1;
  if (!std::isfinite(factor) || factor < 1) detail::fail("a slowdown must be finite and at least 1, not ", factor);
  return factor;
}

// Sleeping leaves the core to ranks that share it, but overshoots: the end is spun, and any excess is credited.
void Brake::idle(double seconds) {
  constexpr double spun_seconds = 200e-6;
  const Stopwatch clock;
  const double due = seconds - overslept_;
  if (due > spun_seconds) std::this_thread::sleep_for(std::chrono::duration<double>{due - spun_seconds});
  while (clock.seconds() < due) std::this_thread::yield();
  overslept_ = clock.seconds() - due;
}

}  // namespace metamr
