#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "metamr/core/backend.hpp"
#include "metamr/core/error.hpp"
#include "metamr/detail/core/exchange.hpp"

namespace metamr {

class Level;

namespace detail {

/// A leaf has no exchange.
inline Level make_level(std::shared_ptr<Runtime> runtime, std::shared_ptr<Exchange> exchange = {});
inline const std::shared_ptr<Runtime>& shared_runtime(const Level& level);
inline const std::shared_ptr<Exchange>& exchange_of(const Level& level);

}  // namespace detail

/// Any level, its kind known only at run time: enough to load data and run the shipped jobs.
/// Copies are cheap and share threads, stream, scratch memory and communicator.
class Level {
 public:
  using Kind = Level;

  // Not inline, as every job would repeat their counting of references on each of its ways out.
  Level(const Level& other) noexcept;
  Level(Level&& other) noexcept;
  Level& operator=(const Level& other) noexcept;
  Level& operator=(Level&& other) noexcept;
  ~Level();

  Space space() const { return backend_->space(); }
  int threads() const { return backend_->threads(); }
  int rank() const { return exchange_ ? exchange_->rank() : 0; }
  int ranks() const { return exchange_ ? exchange_->ranks() : 1; }
  Traffic traffic() const { return exchange_ ? exchange_->traffic() : Traffic{}; }

  /// Whether all ranks compute the same bits: not so if some are on CPUs and others on GPUs.
  bool is_uniform() const { return ranks() == 1 || exchange_->uniform(); }

  /// This rank's leaf, without the other ranks.
  Level local() const;

  /// The same ranks over a CPU leaf in place of their own, for jobs on host memory. Both count the same traffic.
  Level over(const Level& cpu) const {
    if (cpu.space() != Space::host) detail::fail("ranks can be put only over a CPU level");
    return Level{cpu.backend_, exchange_};
  }

  /// How this rank's tables travel, for a person to read. Empty for a leaf.
  std::string describe_exchange() const { return exchange_ ? exchange_->description() : ""; }

  /// This rank's memory and queue of work.
  Backend& backend() const { return *backend_; }

  /// Local. Waits for this rank's queued work.
  void fence() const { backend_->fence(); }

  /// Collective. Waits for all ranks and returns their combined header.
  Header meet(Header header = {}) const;

  /// Collective. Runs `work`, which may make collective calls of its own. If it throws on any rank,
  /// every rank throws the same RankError. On a leaf the exception passes unchanged.
  template <class Work>
  auto together(Work&& work) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      guard(std::forward<Work>(work));
      meet();
    } else {
      auto result = guard(std::forward<Work>(work));
      meet();
      return result;
    }
  }

  /// Like `together` without the closing wait, for work that ends in a collective call or is followed by one.
  template <class Work>
  auto guard(Work&& work) const {
    try {
      return std::forward<Work>(work)();
    } catch (...) {
      share_failure();
    }
  }

 private:
  friend Level detail::make_level(std::shared_ptr<detail::Runtime>, std::shared_ptr<detail::Exchange>);
  friend const std::shared_ptr<detail::Runtime>& detail::shared_runtime(const Level&);
  friend const std::shared_ptr<detail::Exchange>& detail::exchange_of(const Level&);

  explicit Level(std::shared_ptr<detail::Runtime> backend, std::shared_ptr<detail::Exchange> exchange = {})
      : backend_(std::move(backend)), exchange_(std::move(exchange)) {}

  [[noreturn]] void share_failure() const;

  std::shared_ptr<detail::Runtime> backend_;
  std::shared_ptr<detail::Exchange> exchange_;
};

/// A level whose memory space is known when compiling, which running a functor needs.
template <Space S>
class LevelIn : public Level {
 public:
  using Kind = LevelIn;

  /// Throws Error if `level` is of the other kind.
  explicit LevelIn(Level level) : Level(std::move(level)) {
    if (space() != S) detail::fail("this level runs on the ", S == Space::host ? "GPU, not CPU" : "CPU, not GPU");
  }

  LevelIn local() const { return LevelIn{Level::local()}; }
};

using HostLevel = LevelIn<Space::host>;
using DeviceLevel = LevelIn<Space::device>;

namespace detail {

inline Level make_level(std::shared_ptr<Runtime> runtime, std::shared_ptr<Exchange> exchange) {
  return Level{std::move(runtime), std::move(exchange)};
}

inline const std::shared_ptr<Runtime>& shared_runtime(const Level& level) { return level.backend_; }
inline const std::shared_ptr<Exchange>& exchange_of(const Level& level) { return level.exchange_; }
inline Runtime& runtime_of(const Level& level) { return *shared_runtime(level); }

}  // namespace detail
}  // namespace metamr
