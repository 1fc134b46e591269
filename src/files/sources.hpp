#pragma once

#include <functional>
#include <memory>

#include "files/column_plan.hpp"
#include "files/libsvm/libsvm.hpp"
#include "files/table/table.hpp"

namespace metamr::detail {

/// A file and what to take from it. It is a table, or LIBSVM, or neither if it was not asked for.
struct Source {
  std::unique_ptr<Table> table{};
  std::function<void(Extent)> locate_in_table{};
  std::unique_ptr<LibsvmFile> libsvm{};
  ColumnPlan plan{};

  const TableShape& shape() const { return table ? table->shape() : libsvm->shape(); }

  /// Collective, within a guard, and once before any row is read. Finds the rows that this rank will read.
  void locate(const Level& level, Extent rows) const {
    if (table) locate_in_table(rows);
    if (libsvm) libsvm->locate(level, rows);
  }

  /// Once the rows are read: what was left out or assumed unasked. It is the same on all ranks.
  std::vector<std::string> notices() const;
};

/// What a load reads, before any row has been parsed.
struct Sources {
  Source data{};
  Source labels{};
  Schema schema{};  ///< without what only the rows can tell
  bool has_classes = false;

  const Source& targets() const { return labels.table ? labels : data; }
};

/// Collective, within a guard. Throws if the options contradict each other or do not fit the files.
Sources open_sources(const Level& level, const Files& files, const LoadOptions& options);

}  // namespace metamr::detail
