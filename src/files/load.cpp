#include "metamr/data/load.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "core/data_memory.hpp"
#include "data/host_memory.hpp"
#include "exchange/scan.hpp"
#include "files/shard_sink.hpp"
#include "files/sources.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/spare_memory.hpp"

namespace metamr {
namespace detail {
namespace {

/// What is parsed at a time, where the features are not kept as they come.
constexpr Index passing_bytes = Index{64} << 20;

/// Where the features of a table go.
enum class Features : std::uint8_t { stored, mapped, counted, compressed };

/// Local. Sets each row to zeros, and then lets `fill(position, row)` change it, on any thread.
template <class T, class Fill>
ShardMatrix<T> filled(const Level& level, ShardMatrix<T> matrix, const Progress& progress, const Fill& fill) {
  const Index rows = matrix.view().rows();
  const Index step = chunk_rows(level, rows, matrix.columns() * Index{sizeof(T)});
  for (Index first = 0; first < rows; first += step) {
    const MatrixView<T> chunk = matrix.open({first, std::min(step, rows - first)});
    share_out(chunk.rows(), level.threads(), [&](int /*thread*/, Extent mine) {
      for (Index i = mine.first; i < mine.end(); ++i) {
        progress.at(i);
        std::fill(chunk[i].begin(), chunk[i].end(), T{0});
        fill(first + i, chunk[i]);
      }
    });
    matrix.close();
  }
  return matrix;
}

/// By the first row of its part, the exclusive or of some ranks' checksums.
class Checksums {
 public:
  void add(Index part, Index sum) {
    sums_[part] ^= sum;
    if (sums_[part] == 0) sums_.erase(part);
  }

  void add(std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(sizeof(Entry))) {
      const auto [part, sum] = from_bytes<Entry>(bytes);
      add(part, sum);
    }
  }

  /// A sound part that these ranks have read whole takes none.
  std::string bytes() const {
    std::string all;
    for (const auto& [part, sum] : sums_) all += to_bytes(Entry{part, sum});
    return all;
  }

  bool is_sound(Index part) const { return !sums_.contains(part); }

 private:
  using Entry = std::array<Index, 2>;

  std::map<Index, Index> sums_;
};

/// Collective.
void verify_checksums(const Level& level, const std::vector<ChecksumShare>& shares) {
  level.together([&] {
    Checksums own;
    for (const ChecksumShare& share : shares) own.add(share.first_row, share.sum);
    const auto join = [](std::string_view lower, std::string_view higher) {
      Checksums both;
      both.add(lower);
      both.add(higher);
      return both.bytes();
    };
    Checksums all;
    all.add(scan_bytes(level, own.bytes(), join).all);
    for (const ChecksumShare& share : shares) {
      if (all.is_sound(share.first_row)) continue;
      fail(share.file, ": the data is damaged, as its checksum does not match; copy or download the file again");
    }
  });
}

/// One rank's part of a load. Each step is collective, within a guard.
template <class T>
class Loader {
 public:
  Loader(const Level& level, const Files& files, const LoadOptions& options, RowIds* ids)
      : level_(level),
        options_(options),
        progress_{options.on_progress},
        sources_(open_sources(level, files, options)),
        share_(own_block(level, data().shape().rows, options.partition)),
        ids_(data().shape().has_ids ? ids : nullptr) {
    sources_.data.locate(level, share_);
    sources_.labels.locate(level, share_);
    if (ids != nullptr) ids->clear();
    if (options.unknown_labels != nullptr) *options.unknown_labels = {};
  }

  Dataset<T> dense() {
    const bool maps = wants_mapping();
    shard_ = data().libsvm ? read_libsvm() : read_table(data(), maps ? Features::mapped : Features::stored);
    read_targets();
    if (maps) map_features();
    if (data().libsvm) expand_entries();
    give_notices();
    return partitioned(dataset_of(level_, std::move(shard_), std::move(sources_.schema)));
  }

  SparseDataset<T> sparse() {
    if (options_.map == FileMapping::always) fail(data().shape().file, ": sparse rows cannot be mapped; drop --mmap");
    if (data().table) require(dense_bytes(other_columns()) + bookkeeping_bytes(), "use more nodes");
    shard_ = data().libsvm ? read_libsvm() : compress_table();
    // A job keeps a few dense vectors of this width.
    require(4.0 * sizeof(double) * static_cast<double>(entries_.columns),
            text("number the ", entries_.columns, " features without gaps"));
    read_targets();
    give_notices();
    return partitioned(dataset_of(level_, std::move(entries_), std::move(shard_), std::move(sources_.schema)));
  }

 private:
  const Source& data() const { return sources_.data; }
  bool takes_turns() const { return options_.partition.kind == Partition::Kind::round_robin && level_.ranks() > 1; }
  double rows() const { return static_cast<double>(share_.count); }

  /// The host memory that this many columns take.
  double dense_bytes(Index columns) const {
    const double bytes = rows() * static_cast<double>(columns) * sizeof(T);
    const double room = level_.space() == Space::host ? 0 : static_cast<double>(data_room(level_));
    return std::max(0.0, bytes - room) + (takes_turns() ? bytes : 0);
  }

  Index other_columns() const { return std::ssize(sources_.targets().plan.targets) + (data().plan.weights ? 1 : 0); }
  double bookkeeping_bytes() const { return ids_ != nullptr ? rows() * sizeof(std::string) : 0; }

  void require(double bytes, const std::string& remedy) const {
    const auto shortage = memory_shortage(level_, bytes, options_.host_memory);
    if (shortage) fail(data().shape().file, ": ", *shortage, "; ", remedy);
  }

  /// The host memory that sparse rows with this many values take.
  double sparse_bytes(Index values) const {
    const double bytes =
        static_cast<double>(values) * (sizeof(T) + sizeof(ColumnIndex)) + rows() * (sizeof(Index) + sizeof(T));
    return takes_turns() ? 2 * bytes : bytes;
  }

  void require_sparse(Index values) const {
    require(sparse_bytes(values), sizeof(T) == 8 ? "give --dtype f32, or use more nodes" : "use more nodes");
  }

  /// What must change before the features can be mapped; empty if nothing.
  std::string mapping_obstacle() const {
    if (!data().table || !data().table->is_mappable(sizeof(T))) {
      return text("save it as one .npy file of float", 8 * sizeof(T),
                  " in C order and native byte order, without gzip");
    }
    const std::vector<Index>& columns = data().plan.features;
    if (std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) != columns.end()) {
      return "store the features as one run of columns";
    }
    return takes_turns() ? "use a block partition" : "";
  }

  /// Throws if the table can be neither stored nor mapped.
  bool wants_mapping() const {
    const std::string obstacle = mapping_obstacle();
    if (options_.map == FileMapping::always && !obstacle.empty()) {
      fail(data().shape().file, ": the file cannot be mapped; ", obstacle);
    }
    const double stored = dense_bytes(std::ssize(data().plan.features) + other_columns()) + bookkeeping_bytes();
    if (options_.map == FileMapping::never || !obstacle.empty()) {
      require(stored, text(sizeof(T) == 8 ? "give --dtype f32, " : "", "use more nodes, or ",
                           obstacle.empty() ? "drop --mmap never" : obstacle, ", so that it can be mapped"));
      return false;
    }
    if (options_.map == FileMapping::automatic && !memory_shortage(level_, stored, options_.host_memory)) return false;
    require(dense_bytes(other_columns()), "only features are mapped, so use more nodes");
    return true;
  }

  void map_features() {
    const std::vector<Index>& features = data().plan.features;
    const Mapping mapping = share_.count > 0 ? data().table->map(share_) : Mapping{};
    const T* const first = share_.count > 0 ? reinterpret_cast<const T*>(mapping.data) + features.front() : nullptr;
    shard_.x = ShardMatrix<T>::outside(level_, {first, share_.count, std::ssize(features), data().shape().columns},
                                       mapping.owner);
  }

  void expand_entries() {
    require(dense_bytes(entries_.columns), "train with linreg --solver gd, which keeps it sparse");
    const SparseEntries<T> x = std::move(entries_);
    shard_.x =
        filled(level_, ShardMatrix<T>::features(level_, share_.count, x.columns), progress_, [&](Index i, View<T> row) {
          for (Index k = x.offsets[i]; k < x.offsets[i + 1]; ++k) row[x.indices[k]] = x.values[k];
        });
  }

  /// Gives the shard matrices for the targets and weights that the source has.
  ShardSink<T> sink_for(const Source& source, Shard<T>& shard) {
    const bool has_targets = &source == &sources_.targets();
    const bool notes_classes = has_targets && sources_.has_classes;
    const bool has_ids = ids_ != nullptr && source.shape().has_ids;
    if (notes_classes) {
      classes_.emplace(share_.count, reader_threads(level_.threads()), sources_.schema.classes,
                       options_.unknown_labels != nullptr);
    }
    if (has_targets && !notes_classes) shard.y = {level_, share_.count, std::ssize(source.plan.targets)};
    if (source.plan.weights) shard.weights = {level_, share_.count, 1};
    if (has_ids) ids_->resize(share_.count);
    return {source.shape().columns, source.plan, notes_classes ? &*classes_ : nullptr, has_ids ? ids_->data() : nullptr,
            share_.first};
  }

  /// Ranks meet after each file, so that the fault reported is the first in the first file.
  Shard<T> read_table(const Source& source, Features features) {
    Shard<T> shard;
    level_.together([&] {
      const ShardSink<T> sink = sink_for(source, shard);
      const Index width = std::ssize(source.plan.features);
      const bool compresses = features == Features::compressed || features == Features::counted;
      if (features == Features::stored && width > 0) shard.x = ShardMatrix<T>::features(level_, share_.count, width);
      if (compresses) entries_.columns = width;
      const Index row_bytes = (width + other_columns()) * Index{sizeof(T)};
      const Index step = compresses ? divide_up(passing_bytes, row_bytes) : chunk_rows(level_, share_.count, row_bytes);
      std::vector<T> passing;

      for (Index first = 0; first < share_.count; first += step) {
        const Extent rows{first, std::min(step, share_.count - first)};
        if (compresses) passing.resize(rows.count * width);
        const MatrixView<T> x = compresses ? MatrixView<T>{passing.data(), rows.count, width} : shard.x.open(rows);
        source.table->read({share_.first + first, rows.count}, reader_threads(level_.threads()),
                           sink.into(share_.first + first, x, shard.y.open(rows), shard.weights.open(rows)));
        for (ShardMatrix<T>* matrix : {&shard.x, &shard.y, &shard.weights}) matrix->close();
        if (features == Features::compressed) append_without_zeros(x);
        if (features == Features::counted) nonzeros_ += std::ssize(passing) - std::ranges::count(passing, T{0});
      }
      source.table->close();
    });
    if (source.shape().has_checksums) verify_checksums(level_, source.table->take_checksums());
    return shard;
  }

  void append_without_zeros(MatrixView<T> rows) {
    for (Index i = 0; i < rows.rows(); ++i) {
      progress_.at(i);
      for (Index column = 0; column < rows.columns(); ++column) {
        if (rows[i][column] == 0) continue;
        entries_.indices.push_back(static_cast<ColumnIndex>(column));
        entries_.values.push_back(rows[i][column]);
      }
      entries_.offsets.push_back(std::ssize(entries_.values));
    }
  }

  /// Reads the table twice, first to count its values, unless it would fit without any zero.
  Shard<T> compress_table() {
    // A vector that grows holds its values twice for a moment.
    const double most = 2 * sparse_bytes(share_.count * std::ssize(data().plan.features));
    if (memory_shortage(level_, most, options_.host_memory)) {
      read_table(data(), Features::counted);
      require_sparse(nonzeros_);
      entries_.offsets.reserve(share_.count + 1);
      entries_.indices.reserve(nonzeros_);
      entries_.values.reserve(nonzeros_);
    }
    return read_table(data(), Features::compressed);
  }

  Shard<T> read_libsvm() {
    LibsvmFile& file = *data().libsvm;
    require_sparse(file.most_entries(share_));
    Shard<T> shard;
    const ShardSink<T> sink = sink_for(data(), shard);
    entries_ = file.read<T>(level_, share_, sink.into(share_.first, {}, shard.y.open({0, share_.count}), {}));
    shard.y.close();
    if (!options_.like) sources_.schema.libsvm = file.layout();
    return shard;
  }

  void read_targets() {
    if (sources_.labels.table) shard_.y = read_table(sources_.labels, Features::stored).y;
    if (classes_) settle_classes();
  }

  void give_notices() const {
    if (!options_.on_notice) return;
    for (const Source* source : {&data(), &sources_.labels}) {
      for (const std::string& notice : source->notices()) options_.on_notice(notice);
    }
  }

  void settle_classes() {
    Schema& schema = sources_.schema;
    const std::string& file = sources_.targets().shape().file;
    const bool are_given = !schema.classes.empty();
    schema.classes = classes_->agree(level_, file);
    if (schema.class_numbers) {
      if (!are_given && !options_.as_classes) classes_->refuse_continuous(level_, file);
      shard_.y = filled<T>(level_, {level_, share_.count, 1}, progress_,
                           [&](Index i, View<T> row) { row[0] = static_cast<T>(classes_->class_of(i)); });
    } else {
      require(dense_bytes(std::ssize(schema.classes)),
              text("its ", schema.classes.size(), " classes take a column each, so check --target"));
      shard_.y = filled<T>(level_, {level_, share_.count, std::ssize(schema.classes)}, progress_,
                           [&](Index i, View<T> row) { row[classes_->class_of(i)] = T{1}; });
    }
    if (options_.unknown_labels == nullptr) return;
    *options_.unknown_labels = classes_->unknown(level_);
    if (options_.unknown_labels->rows == 0) return;
    const MatrixView<const T> weights = shard_.weights.view();
    const std::vector<T> given = host_copy(level_, weights.data(), weights.rows() * weights.columns());
    shard_.weights = filled<T>(level_, {level_, share_.count, 1}, progress_, [&](Index i, View<T> row) {
      if (classes_->is_known(i)) row[0] = given.empty() ? T{1} : given[i];
    });
  }

  template <class Data>
  Data partitioned(Data blocks) {
    if (!takes_turns()) return blocks;
    const Holding before = blocks.holding();
    Data turns = repartition(level_, std::move(blocks), options_.partition, progress_);
    if (ids_ == nullptr) return turns;
    RowIds moved(turns.local_rows());
    const auto pack = [&](Index i, std::string& bytes) {
      progress_.at(i);
      bytes += (*ids_)[i];
    };
    move_records(level_, before, turns.holding(), pack, [&](Index i, std::string_view bytes) { moved[i] = bytes; });
    *ids_ = std::move(moved);
    return turns;
  }

  const Level& level_;
  const LoadOptions& options_;
  Progress progress_;
  Sources sources_;
  Extent share_;
  RowIds* ids_;
  std::optional<ClassLabels> classes_;
  Shard<T> shard_;
  SparseEntries<T> entries_;
  Index nonzeros_ = 0;  // among the features that were counted
};

}  // namespace
}  // namespace detail

std::optional<std::string> lack_of_memory(const Level& level, double bytes) {
  return level.guard([&] { return detail::memory_shortage(level, bytes, std::nullopt); });
}

template <class T>
Dataset<T> load(const Level& level, const Files& files, const LoadOptions& options, RowIds* ids) {
  return level.guard([&] { return detail::Loader<T>{level, files, options, ids}.dense(); });
}

template <class T>
SparseDataset<T> load_sparse(const Level& level, const Files& files, const LoadOptions& options, RowIds* ids) {
  return level.guard([&] { return detail::Loader<T>{level, files, options, ids}.sparse(); });
}

template Dataset<float> load(const Level&, const Files&, const LoadOptions&, RowIds*);
template Dataset<double> load(const Level&, const Files&, const LoadOptions&, RowIds*);
template SparseDataset<float> load_sparse(const Level&, const Files&, const LoadOptions&, RowIds*);
template SparseDataset<double> load_sparse(const Level&, const Files&, const LoadOptions&, RowIds*);

}  // namespace metamr
