#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "data/shard_matrix.hpp"
#include "files/parts.hpp"
#include "files/table/table.hpp"
#include "files/text/line_index.hpp"
#include "metamr/data/load.hpp"

namespace metamr::detail {

/// Lines of a label and `index:value` pairs. Nothing here costs rows × columns.
class LibsvmFile {
 public:
  /// Collective, within a guard. Counts the rows, of which there is at least one. Without a `width`, they tell it.
  LibsvmFile(Parts& parts, std::optional<Index> width, const LoadOptions& options);

  /// Of the labels, as a table of one column.
  const TableShape& shape() const { return shape_; }

  /// Collective, within a guard, and once before the rest. Finds the rows that this rank will read.
  void locate(const Level& level, Extent rows);

  /// At least as many as these rows store.
  Index most_entries(Extent rows) const;

  /// Collective, within a guard. The features of this rank's rows; their labels go to the sink.
  template <class T>
  SparseEntries<T> read(const Level& level, Extent rows, const RowSink& labels);

  /// After `read`. It is the same on all ranks.
  LibsvmLayout layout() const { return {.features = width_.value_or(0), .index_base = base_.value_or(1)}; }

  /// After `read`. How many values of all ranks were left out, as their index is beyond a LIBSVM model's width.
  Index unseen_values() const { return unseen_values_; }

 private:
  template <class T>
  class Parser;

  /// The least and greatest index, as written, and how many values were left out.
  struct Tally {
    Index least = most_sparse_columns;
    Index greatest = -1;
    Index unseen = 0;

    void add(Tally other) {
      *this = {std::min(least, other.least), std::max(greatest, other.greatest), unseen + other.unseen};
    }
  };

  /// Settles what the options left open. Returns whether all indices fit the result.
  bool settle(const Level& level, Tally mine);

  Progress progress_;
  std::vector<TextPart> parts_;
  std::vector<Index> starts_{0};
  TableShape shape_;
  std::optional<int> base_;
  std::optional<Index> width_;
  bool follows_model_;
  bool skips_unseen_;
  Index unseen_values_ = 0;
  std::vector<std::string> known_classes_;
};

}  // namespace metamr::detail
