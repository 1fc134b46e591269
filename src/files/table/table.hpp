#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/io/input_file.hpp"
#include "files/table/limits.hpp"
#include "metamr/core/error.hpp"

// The seam between file formats and data sets: a format is a Table, and knows nothing of features or targets.

namespace metamr::detail {

/// A fault in one cell, with its remedy. The table that catches it adds the file and the place.
class CellError : public Error {
 public:
  CellError(Index column, const std::string& complaint) : Error(complaint), column_(column) {}
  Index column() const noexcept { return column_; }

 private:
  Index column_;
};

/// What a sink wants of a column.
enum class CellUse : std::uint8_t { skip, number, label };

struct ParsedRow {
  int thread = 0;
  Index index = 0;
  const double* numbers = nullptr;  ///< one for each column
  std::string_view label{};         ///< if it is empty, the label is its column's number
  std::string_view id{};            ///< for a format whose rows have ids
};

/// Takes a table's rows, from several threads and in any order.
struct RowSink {
  std::span<const CellUse> uses;              ///< one for each column; at most one is a label
  std::function<void(const ParsedRow&)> put;  ///< throws CellError
};

struct TableShape {
  std::string file;
  Index rows = 0;
  Index columns = 0;
  std::vector<std::string> names{};  ///< empty without a header
  bool images = false;               ///< whether each row is a flattened array, so that no column is a likely target
  bool has_ids = false;
  char decimal = 0;                    ///< the mark that a text file has shown, if any
  std::vector<Index> row_numbers{};    ///< the columns that a data frame has added to number or name its rows
  Index index_columns = 0;             ///< of those, so many are the last, and are marked as a data frame's index
  bool ends_in_delimiter = false;      ///< so its rows may have one more column, which is empty
  bool has_checksums = false;          ///< that the ranks must verify together
  bool fits_f32 = false;               ///< its numbers are stored as bytes, or as floats of up to 32 bits
  std::vector<std::string> notices{};  ///< of how its lines were read
};

/// What a rank has read of a part that has a checksum. The exclusive or of all ranks' sums is 0 if the part is sound.
struct ChecksumShare {
  Index first_row = 0;  ///< of the part
  std::string file;
  std::uint32_t sum = 0;
};

/// A file of rows with the same count of cells.
class Table {
 public:
  virtual ~Table() = default;
  const TableShape& shape() const { return shape_; }

  /// Local. Of several faults, it throws for the one in the first row. Successive calls should go forwards.
  virtual void read(Extent rows, int threads, const RowSink& sink) = 0;

  /// Local. Throws unless the file has just the bytes that its shape implies. It may take a pass, so one rank calls it.
  virtual void check_size() {}

  /// Of the rows that were read since the last call.
  virtual std::vector<ChecksumShare> take_checksums() { return {}; }

  /// Whether the rows are stored as they would be in memory, as floats of this size.
  virtual bool is_mappable(Index /*element_bytes*/) const { return false; }

  /// Local. For a mappable table and at least one row.
  virtual Mapping map(Extent /*rows*/) { return {}; }

  /// Gives up descriptors and buffers until the next read.
  virtual void close() {}

 protected:
  TableShape shape_;
};

/// Some rows of one part, and the threads that may read them.
struct PartRead {
  Index part = 0;
  Index part_row = 0;  ///< the position of the part's first row among all rows
  Extent rows;         ///< within the part
  int first_thread = 0;
  int threads = 1;
};

/// Cuts rows into reads of the parts, which start at `starts`; a last entry holds the count of all rows.
std::vector<PartRead> reads_of(const std::vector<Index>& starts, Extent rows);

/// Local. Gives each thread whole parts if there are enough, or all threads to each in turn.
/// The exception of the first read that throws comes out.
void run_reads(const std::vector<PartRead>& reads, int threads, const std::function<void(const PartRead&)>& read);

/// The rows of all parts as one table, without any index columns that its shape lacks. `starts` are as for `reads_of`.
/// A part that is null is opened when it is first read, on any thread.
std::unique_ptr<Table> join_tables(TableShape shape, std::vector<Index> starts,
                                   std::vector<std::unique_ptr<Table>> parts,
                                   std::function<std::unique_ptr<Table>(Index)> open);

}  // namespace metamr::detail
