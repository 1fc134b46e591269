// A table that a plug-in reads, with the rules and messages that all formats share.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"
#include "files/csv/csv.hpp"
#include "files/text/encoding.hpp"

namespace metamr::detail {
namespace {

using Kind = StoredColumn::Kind;

/// The names of the columns that pandas has stored its index in.
std::vector<nlohmann::json> index_names(const std::string& metadata) {
  const auto frame = nlohmann::json::parse(metadata, nullptr, false);
  if (!frame.contains("index_columns")) return {};
  return {frame["index_columns"].begin(), frame["index_columns"].end()};
}

/// As a data frame writes it in CSV. Empty for a whole number, which is the same in any precision.
std::string f32_fraction(double number) {
  if (number == std::trunc(number)) return {};
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<float>(number)).ptr};
}

class PluginTable final : public Table {
 public:
  PluginTable(std::shared_ptr<InputFile> file, std::string array, const PluginFormat& format)
      : file_(std::move(file)),
        array_(std::move(array)),
        format_(format),
        plugin_(*static_cast<const TablePlugin*>(plugin_for(file_->name(), format))) {
    open();
    shape_.file = array_.empty() ? file_->name() : file_->name() + ':' + array_;
    const bool is_empty_frame = stored_->has_names && stored_->columns.empty();
    if (!is_empty_frame) shape_ = array_shape(shape_.file, stored_->dimensions);
    if (const std::string notice = ask_plugin([&] { return stored_->check(); }); !notice.empty())
      shape_.notices.push_back(shape_.file + ": " + notice);
    if (stored_->has_names) take_names();
    shape_.fits_f32 =
        std::all_of(stored_->columns.begin(), stored_->columns.end() - shape_.index_columns,
                    [](const StoredColumn& each) { return each.bytes <= (each.kind == Kind::real ? 4 : 1); });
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
  std::invoke_result_t<Call> ask_plugin(const Call& call) const {
    try {
      return call();
    } catch (const StoredFault& fault) {
      fail(shape_.file, ": ", fault.what());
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
    const std::vector<nlohmann::json> indices = index_names(stored_->pandas_metadata);
    for (const StoredColumn& stored : stored_->columns) {
      const Index column = std::ssize(shape_.names);
      const auto name = to_utf8(bare_name(stored.name));
      if (!name)
        fail(shape_.file, ", column ", column + 1, ": the name ", excerpt(stored.name), " is not UTF-8; rename it");
      shape_.names.push_back(*name);
      const bool is_index =
          name->starts_with("__index_level_") || std::ranges::count(indices, nlohmann::json(stored.name)) > 0;
      if (is_index || (heads_row_numbers(*name, column) && stored.kind != Kind::real))
        shape_.row_numbers.push_back(column);
      shape_.index_columns = is_index ? shape_.index_columns + 1 : 0;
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
    const bool is_f32_field =
        labels < shape_.columns && stored_->has_names && kind == Kind::real && column_at(labels).bytes == 4;
    std::string label;
    for (Index i = 0; i < batch.rows.count; ++i) {
      file_->progress().at(i);
      const double* const numbers = &batch.numbers[i * shape_.columns];
      try {
        if (kind == Kind::truth) label = numbers[labels] != 0 ? "True" : "False";  // as pandas writes them in CSV
        if (is_f32_field) label = f32_fraction(numbers[labels]);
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
