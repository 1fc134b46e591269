#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "files/csv/csv.hpp"
#include "files/parts.hpp"

namespace metamr::detail {

/// The text parts of an input. How one is read depends on those before it. The ranks settle that together, and then any
/// of them can open a part from its beginning alone.
class TextTables {
 public:
  /// Collective, within a guard. Counts the lines. The parts must outlive it.
  TextTables(Parts& parts, TextHints hints);

  /// Whether a text part has more than blank, skipped and comment lines.
  bool has_table(Index part) const { return place_[part] >= 0; }

  /// Collective, within a guard, and once. Lets the tables read these rows, whenever they were opened.
  void locate(const std::vector<PartRead>& reads);

  /// Local, and once for each such part. Several threads may open parts.
  std::unique_ptr<Table> open(Index part);

 private:
  void find_heads();
  void count_lines();
  void settle_headers();

  std::optional<CsvHead> head_from(Index part, const TextSample& sample) const;
  std::optional<CsvHead>& own_head(Index part) { return heads_[part - parts_.mine().first]; }
  TextHints hints_for(Index part) const;
  bool starts_with_header(Index part, const CsvHead& head) const;

  Parts& parts_;
  TextHints hints_;
  Settled<TextFormat> format_{parts_.size()};
  Settled<char> decimal_{parts_.size()};
  Index shows_header_ = parts_.size();         // the first part that shows whether the table has one
  std::vector<std::optional<CsvHead>> heads_;  // of the parts that this rank surveys
  std::vector<Index> place_;                   // of each part in `texts_`, or -1
  std::vector<TextPart> texts_;
  Index spare_lines_ = 0;  // beyond the rows that a labels file should have
  std::vector<std::string> first_names_;
};

}  // namespace metamr::detail
