#pragma once

#include "metamr/core/buffer.hpp"
#include "metamr/core/record.hpp"

namespace metamr {

/// Values for each row of a shard, which follow their rows when those migrate. They start as zeros.
/// A map reaches its row's through `row.template state<U>()`, and writes them inside `team.once`.
/// The job throws if its rows are not those that `attach` returned, or if the map asks for another type than U.
template <class U>
class PerRecord {
 public:
  /// Local.
  PerRecord(const Level& level, Index rows, Index width = 1)
      : values_(level, rows * width),
        width_(width),
        space_(level.space()),
        guard_{detail::type_tag<U>, detail::runtime_of(level).fault_box()} {
    if (width < 1) detail::fail("per-record state needs at least one value for each row, not ", width);
  }

  PerRecord(const PerRecord&) = delete;
  PerRecord& operator=(const PerRecord&) = delete;

  /// Local. The rows with these values, which must outlive the result.
  template <class T, class Matrix>
  Rows<T, Matrix> attach(Rows<T, Matrix> rows) {
    if (rows.positions != nullptr || rows.size() * width_ != values_.size()) {
      detail::fail("per-record state needs as many consecutive rows as it was made for: ", values_.size() / width_,
                   ", not ", rows.size(), rows.positions != nullptr ? " gathered ones" : "");
    }
    rows.state = {reinterpret_cast<std::byte*>(values_.data()),
                  width_ * Index{sizeof(U)},
                  rows.first_position,
                  &home_,
                  space_,
                  guard_};
    return rows;
  }

  /// In the shard's order. Inside a loop that migrates, it is collective and fetches those of rows that are away;
  /// changing them there has no effect on such rows. Inside one that steals, it is collective too.
  Buffer<U>& values() {
    if (home_.fetch) home_.fetch();
    return values_;
  }

 private:
  Buffer<U> values_;
  Index width_;
  Space space_;
  detail::StateGuard guard_;
  detail::StateHome home_;
};

}  // namespace metamr
