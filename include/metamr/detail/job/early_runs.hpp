#pragma once

#include <memory>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr::detail {

/// The runs of an accumulator that a tile map finishes before it ends, and that can travel while it goes on.
class EarlyRuns {
 public:
  EarlyRuns() = default;
  EarlyRuns(EarlyRuns&& other) noexcept;
  EarlyRuns& operator=(EarlyRuns&& other) noexcept;
  ~EarlyRuns();

  /// `runs` count the cells of `cell_bytes` in the accumulator's bytes `table`. Throws if they overlap or leave it.
  void expect(const std::vector<Extent>& runs, Extent table, Index cell_bytes);
  void clear() { runs_.clear(); }
  bool empty() const { return runs_.empty(); }

  /// For another tile, which will write to all of them again.
  void reopen();
  void finish(const Level& level, Index run);

  /// Collective. Exchanges each run beside the work queued after its `finish`, and then the rest.
  Header all_reduce(const Level& level, Header header, std::byte* table, const Joiner& joiner);

 private:
  struct Run {
    Extent bytes;
    bool finished = false;
    QueuePoint point{};
  };

  std::vector<Run> runs_;
  std::vector<Extent> rest_;
};

}  // namespace metamr::detail
