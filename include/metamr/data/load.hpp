#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/level.hpp"
#include "metamr/data/dataset.hpp"
#include "metamr/data/files.hpp"
#include "metamr/data/partition.hpp"

namespace metamr {

/// A column of a file, by header name or 0-based index. Digits that are no name in the header count as an index.
class Column {
 public:
  Column(std::string name) : text_(std::move(name)) {}
  Column(const char* name) : text_(name) {}

  template <std::integral Integer>
  Column(Integer index) : text_(std::to_string(index)), may_be_name_(false) {}

  const std::string& text() const { return text_; }
  bool may_be_name() const { return may_be_name_; }

 private:
  std::string text_;
  bool may_be_name_ = true;
};

/// Whether the features of a .npy file stay in it, and are mapped. `automatic` maps what exceeds the available memory.
enum class FileMapping : std::uint8_t { automatic, always, never };

/// The entries of Schema::roles for columns that are no target.
inline constexpr Index feature_role = -1;
inline constexpr Index unused_role = -2;

/// The rows whose label is none of the given classes. It is the same on all ranks.
struct UnknownLabels {
  Index rows = 0;
  std::vector<std::string> labels{};  ///< the first ten, sorted as classes are
};

/// Every column that no option names is a feature, but for the row numbers that pandas and R write.
/// Error messages call the options by their names in the command.
struct LoadOptions {
  std::vector<Column> targets{};  ///< none given: the last column that has no other use
  bool has_targets = true;        ///< false: the data set gets no targets
  Files labels{};                 ///< a second file, whose columns are the targets
  std::optional<Column> weights{};
  std::vector<Column> ignore{};
  /// Makes a target column of each distinct label, number or text, in the sorted order of Schema::classes.
  bool one_hot = false;
  std::vector<std::string> classes{};  ///< implies `one_hot`, with these classes in this order and no others
  /// Reads the features, targets and classes of an earlier data set or a model: by name where both sides have names,
  /// otherwise by position. Other columns are left out. The result has this schema.
  std::optional<Schema> like{};
  HeaderLine header = HeaderLine::detect;
  TextOptions text{};
  Partition partition{};
  FileMapping map = FileMapping::automatic;
  std::optional<Index> host_memory{};  ///< the most bytes to count as available on a node
  /// Reads labels as `one_hot` does, but keeps one target column: each row's place in Schema::classes.
  /// So does `like`, if its schema has class numbers.
  bool class_numbers = false;
  bool as_classes = false;  ///< lets `class_numbers` take labels that look like a continuous target
  /// If set, a row whose label is none of the given classes is no error: it gets the first class and weight 0.
  UnknownLabels* unknown_labels = nullptr;
  /// Hears what a load left out unasked. All ranks get the same texts, once the rows are read.
  std::function<void(const std::string&)> on_notice{};
  /// Is called after each short step of a load, from several threads at once. If it throws on any rank, the load fails
  /// on all, with that cause.
  std::function<void()> on_progress{};
};

/// The id of each of a rank's rows. It is empty unless the files are id records.
using RowIds = std::vector<std::string>;

/// Collective. Reads delimited text, .npy, IDX, LIBSVM or id records, gzipped or not, or .npz, HDF5, Parquet or
/// safetensors, into the level's memory. T is float or double. All ranks ask for `ids`, or none does.
///
/// Every rank must see the same files, and reads its own rows. Bad input throws on all ranks, and the cause, which
/// names file, line and column, does not depend on the count of ranks or threads.
template <class T>
Dataset<T> load(const Level& level, const Files& files, const LoadOptions& options = {}, RowIds* ids = nullptr);

/// The same without the features that are 0.
template <class T>
SparseDataset<T> load_sparse(const Level& level, const Files& files, const LoadOptions& options = {},
                             RowIds* ids = nullptr);

/// Collective. Whether the files are LIBSVM, which `load_sparse` suits.
bool is_sparse(const Level& level, const Files& files, const LoadOptions& options = {});

enum class Dtype : std::uint8_t { f32, f64 };

/// Collective. The type that suits the files: f32 for bytes and for floats of up to 32 bits, f64 for the rest and text.
Dtype natural_dtype(const Level& level, const Files& files, const LoadOptions& options = {});

}  // namespace metamr
