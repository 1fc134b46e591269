// Reads an HDF5 data set: an array of numbers or strings, or a list of records whose fields are the columns.

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <utility>

#include "files/plugins/hdf5_gaps.hpp"
#include "files/plugins/plugin.hpp"

namespace metamr::detail {
namespace {

using Kind = StoredColumn::Kind;

std::string field_name(hid_t type, unsigned field) {
  const std::unique_ptr<char, herr_t (*)(void*)> name{H5Tget_member_name(type, field), H5free_memory};
  return name ? name.get() : "";
}

StoredColumn column_of(std::string name, hid_t type) {
  const auto bytes = static_cast<Index>(H5Tget_size(type));
  const H5T_class_t family = H5Tget_class(type);
  if (family == H5T_FLOAT) return {std::move(name), Kind::real, bytes};
  if (family == H5T_INTEGER) return {std::move(name), Kind::whole, bytes};
  if (family == H5T_STRING) return {std::move(name), Kind::text};
  if (family == H5T_ENUM) {
    const bool is_truth = H5Tget_nmembers(type) == 2 && field_name(type, 0) == "FALSE";
    return {std::move(name), is_truth ? Kind::truth : Kind::whole, bytes};
  }
  return {std::move(name), Kind::other, 0,
          family == H5T_ARRAY || family == H5T_VLEN ? "lists" : "values of another type"};
}

/// Empty if the attribute is absent, or holds no numbers.
std::vector<double> numbers_of(hid_t set, const char* name) {
  if (H5Aexists(set, name) <= 0) return {};
  const Handle attribute{H5Aopen(set, name, H5P_DEFAULT)};
  std::vector<double> numbers(checked(H5Sget_simple_extent_npoints(Handle{H5Aget_space(attribute)})));
  if (H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()) < 0) numbers.clear();
  return numbers;
}

/// The numbers that stand for a missing value, by the conventions of NetCDF and AnnData.
std::vector<double> missing_marks(hid_t set, hid_t type) {
  std::vector<double> marks = numbers_of(set, "missing_value");
  for (const double mark : numbers_of(set, "_FillValue")) marks.push_back(mark);
  const Handle layout{H5Dget_create_plist(set)};
  const bool is_netcdf = H5Aexists_by_name(set, "/", "_NCProperties", H5P_DEFAULT) > 0;
  double fill = 0;
  if (is_netcdf && H5Tget_size(type) > 1 && H5Pget_fill_value(layout, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill != 0)
    marks.push_back(fill);
  const std::filesystem::path name = text_from(H5Iget_name, set);
  if (name.filename() == "codes" && is_data_set(set, (name.parent_path() / "categories").c_str())) marks.push_back(-1);
  return marks;
}

class Hdf5Table final : public StoredTable {
 public:
  explicit Hdf5Table(Handle set) : set_(std::move(set)), type_(H5Dget_type(set_)) {
    const Handle space{H5Dget_space(set_)};
    extents_.resize(checked(H5Sget_simple_extent_ndims(space)));
    checked(H5Sget_simple_extent_dims(space, extents_.data(), nullptr));
    dimensions.assign(extents_.begin(), extents_.end());
    has_names = H5Tget_class(type_) == H5T_COMPOUND && extents_.size() == 1;
    for (int field = 0; has_names && field < H5Tget_nmembers(type_); ++field) {
      columns.push_back(column_of(field_name(type_, field), Handle{H5Tget_member_type(type_, field)}));
    }
    has_names ? dimensions.push_back(std::ssize(columns)) : columns.push_back(column_of("", type_));
    note_chunks();
    if (!has_names && columns[0].kind != Kind::text) missing_marks_ = missing_marks(set_, type_);
  }

  /// The library unpacks chunks on one thread, so more would only hold more of them.
  int most_threads(Extent /*rows*/) const override { return chunk_rows_ > 1 ? 1 : 8; }

  std::string check() const override {
    const Hdf5Turn turn;
    const auto differs = [&](const char* name, double plain) {
      return std::ranges::any_of(numbers_of(set_, name), [&](double number) { return number != plain; });
    };
    if (differs("scale_factor", 1) || differs("add_offset", 0))
      throw StoredFault{0, -1, "it is packed by a scale_factor or an add_offset; save the unpacked values"};
    if (H5Aexists(set_, "index_kind") > 0)
      throw StoredFault{0, -1, "it is a table of pandas, with an index and codes of its own; save it with to_parquet"};
    if (std::vector<std::string> files; !has_unwritten_values(set_, files)) return {};
    return "some values were never written, and read as the fill value; check that the step that wrote it has finished";
  }

  std::vector<std::string> raw_files() const override {
    const Hdf5Turn turn;
    std::vector<std::string> files;
    has_unwritten_values(set_, files);
    return files;
  }

  void read(Extent rows, const BatchSink& sink) const override {
    if (!missing_filter_.empty()) {
      throw StoredFault{0, -1,
                        "it is packed with the filter " + missing_filter_ + ", which this HDF5 library lacks; " +
                            "save it with gzip, or name the filter's folder in HDF5_PLUGIN_PATH"};
    }
    // Batches end where chunks do, so that each chunk is unpacked once.
    constexpr Index most_numbers = Index{1} << 24;
    const Index width = std::ssize(sink.uses);
    const Index step = std::min(round_up(batch_rows(width), chunk_rows_), divide_up(most_numbers, width));
    RowBatch batch;
    for (Index row = rows.first; row < rows.end(); row = batch.rows.end()) {
      sink.progress();
      batch.rows = {row, std::min(rows.end(), (row / step + 1) * step) - row};
      try {
        fill(batch, sink.uses);
      } catch (const Error&) {
        find_damage(batch.rows, sink);
        throw;
      }
      take_up_to_missing(batch, sink);
    }
  }

 private:
  void take_up_to_missing(RowBatch& batch, const BatchSink& sink) const {
    const Index width = std::ssize(sink.uses);
    for (Index cell = 0; !missing_marks_.empty() && cell < batch.rows.count * width; ++cell) {
      if (sink.uses[cell % width] == CellUse::skip || std::ranges::count(missing_marks_, batch.numbers[cell]) == 0)
        continue;
      batch.rows.count = cell / width;
      sink.take(batch);
      throw StoredFault{batch.rows.end(), cell % width,
                        text(batch.numbers[cell], " marks a missing value; fill it in, or remove the row")};
    }
    sink.take(batch);
  }

  void note_chunks() {
    const Handle layout{H5Dget_create_plist(set_)};
    if (H5Pget_layout(layout) != H5D_CHUNKED) return;
    hsize_t rows = 1;
    checked(H5Pget_chunk(layout, 1, &rows));
    chunk_rows_ = std::max<Index>(static_cast<Index>(rows), 1);
    for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
      std::array<char, 32> name{};
      std::size_t values = 0;
      const H5Z_filter_t filter =
          H5Pget_filter2(layout, i, nullptr, &values, nullptr, name.size(), name.data(), nullptr);
      if (H5Zfilter_avail(filter) <= 0) missing_filter_ = text(name.data(), " (number ", filter, ")");
    }
  }

  /// Reads the rows again a chunk at a time, to name the first that fails.
  void find_damage(Extent rows, const BatchSink& sink) const {
    RowBatch batch;
    for (Index row = rows.first; row < rows.end(); row = batch.rows.end()) {
      const Index start = row / chunk_rows_ * chunk_rows_;
      batch.rows = {row, std::min(rows.end(), start + chunk_rows_) - row};
      try {
        fill(batch, sink.uses);
      } catch (const Error& error) {
        throw StoredFault{
            start, -1, text("the data from here on is damaged (", error.what(), "); copy or download the file again")};
      }
      sink.take(batch);
    }
  }

  void fill(RowBatch& batch, std::span<const CellUse> uses) const {
    batch.numbers.resize(batch.rows.count * uses.size());
    const Hdf5Turn turn;
    if (!has_names && columns[0].kind != Kind::text) return fetch(batch.rows, H5T_NATIVE_DOUBLE, batch.numbers.data());
    const Handle numbers{H5Tcreate(H5T_COMPOUND, uses.size() * sizeof(double))};
    for (std::size_t column = 0; column < uses.size(); ++column) {
      if (uses[column] == CellUse::skip) continue;
      if (columns[has_names ? column : 0].kind == Kind::text) {
        fill_labels(batch, static_cast<Index>(column), std::ssize(uses));
      } else {
        checked(H5Tinsert(numbers, columns[column].name.c_str(), column * sizeof(double), H5T_NATIVE_DOUBLE));
      }
    }
    if (H5Tget_nmembers(numbers) > 0) fetch(batch.rows, numbers, batch.numbers.data());
  }

  void fill_labels(RowBatch& batch, Index column, Index width) const {
    const Handle stored{has_names ? H5Tget_member_type(type_, column) : H5Tcopy(type_)};
    const bool varies = H5Tis_variable_str(stored) > 0;
    const std::size_t size = varies ? sizeof(char*) : H5Tget_size(stored);
    const Handle label{H5Tcopy(H5T_C_S1)};
    checked(H5Tset_size(label, varies ? H5T_VARIABLE : size));
    checked(H5Tset_cset(label, H5Tget_cset(stored)));
    checked(H5Tset_strpad(label, H5T_STR_NULLPAD));
    const Handle record{H5Tcreate(H5T_COMPOUND, size)};
    checked(H5Tinsert(record, has_names ? columns[column].name.c_str() : "label", 0, label));

    const Index each_row = has_names ? 1 : width;
    std::vector<char> cells(batch.rows.count * each_row * size);
    fetch(batch.rows, has_names ? record : label, cells.data());
    batch.labels.resize(batch.rows.count);
    for (Index i = 0; i < batch.rows.count * each_row; ++i) {
      char* start = &cells[i * size];
      if (varies) std::memcpy(&start, start, sizeof start);
      const std::size_t length = start == nullptr ? 0 : varies ? std::strlen(start) : ::strnlen(start, size);
      if (has_names || i % width == column) batch.labels[i / each_row].assign(start, start + length);
      if (varies) H5free_memory(start);
    }
  }

  void fetch(Extent rows, hid_t type, void* to) const {
    std::vector<hsize_t> start(extents_.size());
    std::vector<hsize_t> count = extents_;
    start[0] = rows.first;
    count[0] = rows.count;
    const Handle in_file{H5Dget_space(set_)};
    checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    const Handle in_memory{H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr)};
    checked(H5Dread(set_, type, in_memory, in_file, H5P_DEFAULT, to));
  }

  Handle set_;  // keeps the file open
  Handle type_;
  std::vector<hsize_t> extents_;
  Index chunk_rows_ = 1;
  std::string missing_filter_;
  std::vector<double> missing_marks_;
};

std::unique_ptr<StoredTable> open_data_set(const std::string& path, const std::string& name) {
  const Hdf5Turn turn;
  const Handle file{H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)};
  if (!is_data_set(file, name.c_str())) return nullptr;
  return std::make_unique<Hdf5Table>(Handle{H5Dopen2(file, name.c_str(), H5P_DEFAULT)});
}

std::vector<std::string> data_sets_in(const std::string& path) {
  const Hdf5Turn turn;
  const Handle file{H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)};
  std::vector<std::string> names;
  const auto note = [](hid_t group, const char* name, const H5L_info_t* link, void* to) -> herr_t {
    if (link->type == H5L_TYPE_HARD && is_data_set(group, name)) static_cast<decltype(names)*>(to)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note, &names));
  return names;
}

}  // namespace

const void* metamr_plugin_3() {
  static constexpr TablePlugin plugin{open_data_set, data_sets_in};
  return &plugin;
}

}  // namespace metamr::detail
