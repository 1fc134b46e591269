#include "metamr/detail/job/early_runs.hpp"

#include <algorithm>

#include "core/joiners.hpp"

namespace metamr::detail {

EarlyRuns::EarlyRuns(EarlyRuns&& other) noexcept = default;
EarlyRuns& EarlyRuns::operator=(EarlyRuns&& other) noexcept = default;
EarlyRuns::~EarlyRuns() = default;

void EarlyRuns::expect(const std::vector<Extent>& runs, Extent table, Index cell_bytes) {
  std::vector<Extent> sorted = runs;
  std::ranges::sort(sorted, {}, &Extent::first);
  const auto offset_of = [&](Index cell) { return table.first + cell * cell_bytes; };
  rest_.clear();
  Index covered = 0;
  Index rest_begins = 0;
  for (const Extent run : sorted) {
    if (run.first < covered || run.count < 1 || run.count > table.count / cell_bytes - run.first) {
      fail("the early run of ", run.count, " cells from ", run.first,
           " is empty, overlaps another, or leaves its table");
    }
    if (offset_of(run.first) > rest_begins) rest_.push_back({rest_begins, offset_of(run.first) - rest_begins});
    covered = run.end();
    rest_begins = offset_of(covered);
  }
  rest_.push_back({rest_begins, table.end() - rest_begins});  // even if empty, as it waits for the map's end

  runs_.resize(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) runs_[i].bytes = {offset_of(runs[i].first), runs[i].count * cell_bytes};
  if (rest_.size() > 1 && rest_.back().count == 0) rest_.pop_back();
  reopen();
}

void EarlyRuns::reopen() {
  for (Run& run : runs_) run.finished = false;
}

void EarlyRuns::finish(const Level& level, Index run) {
  if (empty()) return;
  if (run < 0 || run >= std::ssize(runs_)) fail("there is no early run ", run, " among ", runs_.size());
  runtime_of(level).note(runs_[run].point);
  runs_[run].finished = true;
}

Header EarlyRuns::all_reduce(const Level& level, Header header, std::byte* table, const Joiner& joiner) {
  Header joined;
  const auto exchange = [&](Extent part) {
    joined = exchange_of(level)->all_reduce(header, table + part.first, level.space(), PartJoiner{joiner, part});
  };
  // After an exchange on the main queue, one beside it could overwrite the staging memory that it still reads.
  bool beside = true;
  for (const Run& run : runs_) {
    beside = beside && run.finished;
    beside ? runtime_of(level).beside(run.point, [&] { exchange(run.bytes); }) : exchange(run.bytes);
    if (joined.stop != 0) return joined;
  }
  for (const Extent part : rest_) exchange(part);
  return joined;
}

}  // namespace metamr::detail
