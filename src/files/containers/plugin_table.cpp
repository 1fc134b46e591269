// A table that a plug-in reads, with the rules and messages that all formats share.

#include <algorithm>
#include <utility>

#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"
#include "files/csv/csv.hpp"
#include "files/text/encoding.hpp"

namespace metamr::detail {
namespace {

using Kind = StoredColumn::Kind;

class PluginTable final : public Table {
 public:
  PluginTable(std::shared_ptr<InputFile> file, std::string array, const PluginFormat& format)
      : file_(std::move(file)),
        array_(std::move(array)),
        format_(format),
        plugin_(*static_cast<const TablePlugin*>(plugin_for(file_->name(), format))) {
    open();
    shape_ = array_shape(array_.empty() ? file_->name() : file_->name() + ':' + array_, stored_->dimensions);
    shape_.fits_f32 = std::ranges::all_of(
        stored_->columns, [](const StoredColumn& each) { return each.bytes <= (each.kind == Kind::real ? 4 : 1); });
    if (stored_->has_names) take_names();
  }

  void read(Extent rows, int threads, const RowSink& sink) override {
    if (!stored_) open();
    if (array_shape(shape_.file, stored_->dimensions).columns != shape_.columns ||
        stored_->dimensions[0] != shape_.rows) {
      fail_on_change(shape_.file);
    }
    check_uses(sink.uses);
    share_out(rows.count, std::min(threads, stored_->most_threads(rows)), [&](int thread, Extent mine) {
      try {
        stored_->read({rows.first + mine.first, mine.count},
                      {sink.uses, [&](const RowBatch& batch) { hand_on(batch, thread, sink); }, file_->progress()});
      } catch (const StoredFault& fault) {
        fail(shape_.file, ", row ", fault.row() + 1, place(fault.column()), ": ", fault.what());
      }
    });
  }

  void close() override {
    stored_.reset();
    file_->close();
  }

 private:
  template <class Call>
  auto ask_plugin(const Call& call) const {
    try {
      return call();
    } catch (const Error& error) {
      fail_to_open(file_->name(), format_.file, error.what());
    }
  }

  void open() {
    const std::string& path = file_->name();
    const auto open_array = [&] { return plugin_.open(path, array_); };
    if (plugin_.arrays == nullptr && !array_.empty()) {
      fail(path, ": ", format_.file, " has columns, not arrays; drop :", array_, ", and use --target and --ignore");
    }
    if (plugin_.arrays == nullptr || !array_.empty()) stored_ = ask_plugin(open_array);
    if (stored_) return;
    const std::vector<std::string> names = ask_plugin([&] { return plugin_.arrays(path); });
    array_ = names[choose_array(path, array_, names)];
    stored_ = ask_plugin(open_array);
    if (!stored_) fail_on_change(path);
  }

  void take_names() {
    for (const StoredColumn& stored : stored_->columns) {
      const Index column = std::ssize(shape_.names);
      const auto name = to_utf8(bare_name(stored.name));
      if (!name)
        fail(shape_.file, ", column ", column + 1, ": the name ", excerpt(stored.name), " is not UTF-8; rename it");
      shape_.names.push_back(*name);
      if (name->starts_with("__index_level_") || (heads_row_numbers(*name, column) && stored.kind != Kind::real)) {
        shape_.row_numbers.push_back(column);
      }
    }
  }

  const StoredColumn& column_at(Index column) const { return stored_->columns[stored_->has_names ? column : 0]; }

  std::string place(Index column) const {
    if (column < 0) return "";
    return text(", column ", column + 1, shape_.names.empty() ? "" : " (" + excerpt(shape_.names[column]) + ")");
  }

  void check_uses(std::span<const CellUse> uses) const {
    for (Index column = 0; column < shape_.columns; ++column) {
      const StoredColumn& stored = column_at(column);
      if (uses[column] == CellUse::number && stored.kind == Kind::text)
        fail(shape_.file, place(column), ": ", text_is_no_number);
      if (uses[column] == CellUse::skip || stored.kind != Kind::other) continue;
      fail(shape_.file, place(column), ": it holds ", stored.type,
           "; give each number a plain column, or leave the column out with --ignore");
    }
  }

  void hand_on(const RowBatch& batch, int thread, const RowSink& sink) const {
    const Index labels = std::ranges::find(sink.uses, CellUse::label) - sink.uses.begin();
    const Kind kind = labels < shape_.columns ? column_at(labels).kind : Kind::real;
    std::string label;
    for (Index i = 0; i < batch.rows.count; ++i) {
      file_->progress().at(i);
      const double* const numbers = &batch.numbers[i * shape_.columns];
      try {
        if (kind == Kind::truth) label = numbers[labels] != 0 ? "True" : "False";  // as pandas writes them in CSV
        if (kind == Kind::text) check_stored_label(label = batch.labels[i], labels);
        sink.put({thread, batch.rows.first + i, numbers, label});
      } catch (const CellError& error) {
        throw StoredFault{batch.rows.first + i, error.column(), error.what()};
      }
    }
  }

  std::shared_ptr<InputFile> file_;
  std::string array_;
  const PluginFormat& format_;
  const TablePlugin& plugin_;
  std::unique_ptr<StoredTable> stored_;
};

}  // namespace

std::unique_ptr<Table> open_by_plugin(const std::shared_ptr<InputFile>& file, const std::string& array,
                                      const PluginFormat& format) {
  return std::make_unique<PluginTable>(file, array, format);
}

}  // namespace metamr::detail
