#include <algorithm>
#include <utility>

#include "files/table/table.hpp"
#include "files/text/line_index.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::detail {
namespace {

class JoinedTable final : public Table {
 public:
  JoinedTable(TableShape shape, std::vector<Index> starts, std::vector<std::unique_ptr<Table>> parts,
              std::function<std::unique_ptr<Table>(Index)> open)
      : starts_(std::move(starts)), parts_(std::move(parts)), open_(std::move(open)) {
    shape_ = std::move(shape);
  }

  void read(Extent rows, int threads, const RowSink& sink) override {
    run_reads(reads_of(starts_, rows), threads, [&](const PartRead& read) {
      Table& part = opened(read.part);
      const auto put = [&](ParsedRow row) {
        row.thread += read.first_thread;
        row.index += read.part_row;
        sink.put(row);
      };
      std::vector<CellUse> uses{sink.uses.begin(), sink.uses.end()};
      uses.resize(part.shape().columns, CellUse::skip);
      part.read(read.rows, read.threads, {uses, put});
      if (read.rows.end() == part.shape().rows) part.close();
    });
  }

  std::vector<ChecksumShare> take_checksums() override {
    std::vector<ChecksumShare> shares;
    for (Index part = 0; part < std::ssize(parts_); ++part) {
      if (!parts_[part]) continue;
      for (ChecksumShare& share : parts_[part]->take_checksums())
        shares.push_back({starts_[part], std::move(share.file), share.sum});
    }
    return shares;
  }

 private:
  Table& opened(Index part) {
    if (!parts_[part]) parts_[part] = open_(part);
    const TableShape& found = parts_[part]->shape();
    const bool is_as_wide = found.columns == shape_.columns || found.columns - found.index_columns == shape_.columns;
    if (found.rows != starts_[part + 1] - starts_[part] || !is_as_wide) fail_on_change(found.file);
    return *parts_[part];
  }

  std::vector<Index> starts_;
  std::vector<std::unique_ptr<Table>> parts_;
  std::function<std::unique_ptr<Table>(Index)> open_;
};

}  // namespace

std::vector<PartRead> reads_of(const std::vector<Index>& starts, Extent rows) {
  std::vector<PartRead> reads;
  for (Index part = 0; part + 1 < std::ssize(starts); ++part) {
    const Index first = std::max(rows.first, starts[part]);
    const Index end = std::min(rows.end(), starts[part + 1]);
    if (first < end) reads.push_back({part, starts[part], {first - starts[part], end - first}});
  }
  return reads;
}

void run_reads(const std::vector<PartRead>& reads, int threads, const std::function<void(const PartRead&)>& read) {
  if (reads.empty()) return;
  const Index first = reads.front().part_row + reads.front().rows.first;
  const Index rows = reads.back().part_row + reads.back().rows.end() - first;
  const Index largest = std::ranges::max(reads, {}, [](const PartRead& each) { return each.rows.count; }).rows.count;
  const int groups = largest * threads <= 2 * rows && reads.size() > 1 ? threads : 1;
  on_threads(groups, [&](int group) {
    const Extent mine = even_share(rows, group, groups);
    for (PartRead each : reads) {
      const Index middle = each.part_row + each.rows.first + each.rows.count / 2 - first;
      if (middle < mine.first || middle >= mine.end()) continue;
      each.first_thread = group;
      each.threads = threads / groups;
      read(each);
    }
  });
}

std::unique_ptr<Table> join_tables(TableShape shape, std::vector<Index> starts,
                                   std::vector<std::unique_ptr<Table>> parts,
                                   std::function<std::unique_ptr<Table>(Index)> open) {
  return std::make_unique<JoinedTable>(std::move(shape), std::move(starts), std::move(parts), std::move(open));
}

}  // namespace metamr::detail
