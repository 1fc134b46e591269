#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "files/table/table.hpp"

// The libraries of other formats are linked to plug-ins, which load when such a file is read. So they cost other runs
// no time, and programs that link metamr no dependency. Of metamr, a plug-in has only headers and errors.

namespace metamr::detail {

/// A plug-in's one symbol, which gives its TablePlugin or ZipPlugin. Its number rises with any change to this file.
extern "C" [[gnu::visibility("default")]] const void* metamr_plugin_3();

struct StoredColumn {
  enum class Kind : std::uint8_t { real, whole, truth, text, other };

  std::string name{};
  Kind kind = Kind::other;
  Index bytes = 0;     ///< of a number
  std::string type{};  ///< what a column of another kind holds, for messages
};

struct RowBatch {
  Extent rows{};
  std::vector<double> numbers{};      ///< row-major, with a place for every column
  std::vector<std::string> labels{};  ///< one for each row, if the label's column is text
};

/// A null, or damage from this row on. The column is -1 if it is not known.
class StoredFault : public CellError {
 public:
  StoredFault(Index row, Index column, const std::string& complaint) : CellError(column, complaint), row_(row) {}
  Index row() const noexcept { return row_; }

 private:
  Index row_;
};

struct BatchSink {
  std::span<const CellUse> uses;  ///< it asks for no column of another kind, and for text only as the label
  std::function<void(const RowBatch&)> take;
  std::function<void()> progress;
};

class StoredTable {
 public:
  virtual ~StoredTable() = default;

  /// How many threads are worth giving these rows.
  virtual int most_threads(Extent rows) const = 0;

  /// Hands over the rows in order, up to the first fault. Several threads may read at once.
  virtual void read(Extent rows, const BatchSink& sink) const = 0;

  /// Throws a StoredFault if the stored values are not the data's. Returns a notice, or nothing.
  virtual std::string check() const { return {}; }

  /// The files without a format that hold some of its values. Throws as `check` does.
  virtual std::vector<std::string> raw_files() const { return {}; }

  std::vector<Index> dimensions;      ///< the first counts rows
  std::vector<StoredColumn> columns;  ///< of an array without names, one that stands for all
  bool has_names = false;
  std::string pandas_metadata;  ///< JSON, if a data frame was saved
};

/// Its functions throw an Error that says what is wrong, without the file's name.
struct TablePlugin {
  /// Null if the file has no such array. A format without arrays passes over the name.
  std::unique_ptr<StoredTable> (*open)(const std::string& path, const std::string& array);
  std::vector<std::string> (*arrays)(const std::string& path);
};

struct ZipMember {
  enum class Packing : std::uint8_t { stored, deflated, other };

  std::string name{};
  Extent bytes{};  ///< within the archive
  Packing packing = Packing::other;
  Index size = 0;  ///< once it is unpacked
  std::uint32_t checksum = 0;
};

struct ZipPlugin {
  std::vector<ZipMember> (*members)(const std::string& path);
};

/// The rows of a batch that stays in a core's cache.
inline Index batch_rows(Index columns) { return divide_up(Index{1} << 17, columns); }

}  // namespace metamr::detail
