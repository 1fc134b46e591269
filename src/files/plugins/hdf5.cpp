// Reads an HDF5 data set: an array of numbers or strings, or a list of records whose fields are the columns.

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <utility>

#include "files/plugins/plugin.hpp"

namespace metamr::detail {
namespace {

using Kind = StoredColumn::Kind;

/// Held around all calls: HDF5 is seldom built for threads, and would print its errors.
class Hdf5Turn {
 public:
  Hdf5Turn() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Turn(const Hdf5Turn&) = delete;
  Hdf5Turn& operator=(const Hdf5Turn&) = delete;
  ~Hdf5Turn() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static inline std::recursive_mutex mutex;
  std::lock_guard<std::recursive_mutex> lock_{mutex};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Throws the innermost cause if a call has failed.
template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  std::string cause = "no detail";
  const auto note = [](unsigned depth, const H5E_error2_t* error, void* to) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(to) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note, &cause);
  throw Error{cause};
}

/// Owns any kind of identifier.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Handle() {
    const Hdf5Turn turn;
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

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
  if (family == H5T_ENUM) return {std::move(name), field_name(type, 0) == "FALSE" ? Kind::truth : Kind::whole, bytes};
  return {std::move(name), Kind::other, 0,
          family == H5T_ARRAY || family == H5T_VLEN ? "lists" : "values of another type"};
}

bool is_data_set(hid_t file, const char* name) {
  const hid_t object = H5Oopen(file, name, H5P_DEFAULT);
  return object >= 0 && H5Iget_type(Handle{object}) == H5I_DATASET;
}

/// `get` is one of HDF5's calls that take a buffer and its size last, and return the text's length.
template <class Get, class... Arguments>
std::string text_from(const Get& get, Arguments... arguments) {
  std::string result(checked(get(arguments..., nullptr, 0)), '\0');
  checked(get(arguments..., result.data(), result.size() + 1));
  return result;
}

/// The first source of a virtual data set that is in none of the places where HDF5 looks, or nothing.
/// HDF5 would give its fill value for those rows.
std::string missing_source(hid_t set) {
  namespace fs = std::filesystem;
  const Handle layout{H5Dget_create_plist(set)};
  std::size_t sources = 0;
  if (H5Pget_layout(layout) == H5D_VIRTUAL) checked(H5Pget_virtual_count(layout, &sources));
  for (std::size_t i = 0; i < sources; ++i) {
    const fs::path own = text_from(H5Fget_name, set);
    const fs::path prefix = text_from(H5Pget_virtual_prefix, hid_t{Handle{H5Dget_access_plist(set)}});
    const fs::path file = text_from(H5Pget_virtual_filename, hid_t{layout}, i);
    const std::string name = text_from(H5Pget_virtual_dsetname, hid_t{layout}, i);
    if ((file.string() + name).find('%') != std::string::npos) continue;  // a pattern, for as many as exist
    const auto has_it = [&](const fs::path& path) {
      const hid_t source = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
      return source >= 0 && is_data_set(Handle{source}, name.c_str());
    };
    const fs::path relative = file.is_absolute() ? file.filename() : file;
    const std::array places{file == "." ? own : file, prefix / relative, own.parent_path() / relative, relative};
    if (std::ranges::none_of(places, has_it)) return file.string() + ':' + name;
  }
  return {};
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
  }

  /// The library unpacks chunks on one thread, so more would only hold more of them.
  int most_threads(Extent /*rows*/) const override { return chunk_rows_ > 1 ? 1 : 8; }

  std::string notice() const override {
    const Hdf5Turn turn;
    const Handle layout{H5Dget_create_plist(set_)};
    hsize_t written = H5Dget_storage_size(set_) > 0 ? 1 : 0;
    hsize_t chunks = H5Pget_layout(layout) == H5D_VIRTUAL ? 0 : 1;
    std::vector<hsize_t> chunk = extents_;
    if (H5Pget_layout(layout) == H5D_CHUNKED) {
      checked(H5Pget_chunk(layout, static_cast<int>(chunk.size()), chunk.data()));
      checked(H5Dget_num_chunks(set_, Handle{H5Dget_space(set_)}, &written));
    }
    for (std::size_t i = 0; i < chunk.size(); ++i) chunks *= extents_[i] == 0 ? 0 : (extents_[i] - 1) / chunk[i] + 1;
    if (written >= chunks) return {};
    return text(written == 0 ? "its values" : text(chunks - written, " of its ", chunks, " chunks"),
                " were never written, and read as the fill value; check that the step that wrote it has finished");
  }

  void read(Extent rows, const BatchSink& sink) const override {
    if (!missing_source_.empty()) {
      throw StoredFault{0, -1, "it is virtual, and its source " + missing_source_ + " is missing; copy that too"};
    }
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
      sink.take(batch);
    }
  }

 private:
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
  std::string missing_source_ = missing_source(set_);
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

const void* metamr_plugin_2() {
  static constexpr TablePlugin plugin{open_data_set, data_sets_in};
  return &plugin;
}

}  // namespace metamr::detail
