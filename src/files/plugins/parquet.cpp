// Reads a Parquet file by Arrow's column readers. Its top-level fields are the columns.

#include <arrow/type.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "files/plugins/plugin.hpp"

namespace metamr::detail {
namespace {

using Kind = StoredColumn::Kind;
using parquet::Type;

StoredColumn column_of(const parquet::schema::Node& field) {
  const std::string& name = field.name();
  if (!field.is_primitive() || field.is_repeated()) return {name, Kind::other, 0, "lists or nested values"};
  const Type::type stored = static_cast<const parquet::schema::PrimitiveNode&>(field).physical_type();
  const parquet::LogicalType& meaning = *field.logical_type();
  if (meaning.is_float16()) return {name, Kind::real, 2};
  if (meaning.is_decimal()) return {name, Kind::real, 8};
  if (meaning.is_int())
    return {name, Kind::whole, static_cast<const parquet::IntLogicalType&>(meaning).bit_width() / 8};
  if (meaning.is_string() || meaning.is_enum()) return {name, Kind::text};
  if (meaning.is_date() || meaning.is_time() || meaning.is_timestamp() || stored == Type::INT96) {
    return {name, Kind::other, 0, "dates or times"};
  }
  if (!meaning.is_none() && !meaning.is_null()) return {name, Kind::other, 0, "values of type " + meaning.ToString()};
  if (stored == Type::BOOLEAN) return {name, Kind::truth, 1};
  if (stored == Type::INT32 || stored == Type::INT64) return {name, Kind::whole, stored == Type::INT32 ? 4 : 8};
  if (stored == Type::FLOAT || stored == Type::DOUBLE) return {name, Kind::real, stored == Type::FLOAT ? 4 : 8};
  return {name, Kind::text};
}

/// Parquet stores durations and pandas' periods as bare counts of some unit. Only Arrow's own schema tells them apart.
void mark_time_spans(const parquet::FileMetaData& footer, std::vector<StoredColumn>& columns) {
  std::shared_ptr<arrow::Schema> schema;
  PARQUET_THROW_NOT_OK(parquet::arrow::FromParquetSchema(footer.schema(), parquet::ArrowReaderProperties{},
                                                         footer.key_value_metadata(), &schema));
  for (int i = 0; i < schema->num_fields(); ++i) {
    const arrow::Field& field = *schema->field(i);
    const bool is_period =
        field.HasMetadata() && field.metadata()->Get("ARROW:extension:name").ValueOr("") == "pandas.period";
    if (is_period || field.type()->id() == arrow::Type::DURATION)
      columns.at(i) = {field.name(), Kind::other, 0, "durations or periods"};
  }
}

/// One column of one row group, from some row on.
class ColumnCursor {
 public:
  /// It unpacks none of the pages before that row.
  ColumnCursor(parquet::RowGroupReader& group, int leaf, Index column, bool is_text, Index skipped)
      : leaf_(*group.metadata()->schema()->Column(leaf)), column_(column), is_text_(is_text) {
    const parquet::LogicalType& meaning = *leaf_.logical_type();
    is_unsigned_ = meaning.is_int() && !static_cast<const parquet::IntLogicalType&>(meaning).is_signed();
    is_half_ = meaning.is_float16();
    if (meaning.is_decimal()) unit_ = std::pow(10.0L, static_cast<const parquet::DecimalLogicalType&>(meaning).scale());
    std::unique_ptr<parquet::PageReader> pages = group.GetColumnPageReader(leaf);
    parquet::PageReader& filtered = *pages;
    filtered.set_data_page_filter([&skipped](const parquet::DataPageStats& page) {
      if (page.num_values > skipped) return false;
      skipped -= page.num_values;
      return true;
    });
    reader_ = parquet::ColumnReader::Make(&leaf_, std::move(pages));
    reader_->HasNext();
    filtered.set_data_page_filter({});
    with_reader([&](auto& reader) { return reader.Skip(skipped); });
  }

  /// Returns how many of the batch's rows come before a null.
  Index fill(RowBatch& batch, Index width) {
    return with_reader([&]<class Stored>(parquet::TypedColumnReader<Stored>& reader) {
      constexpr Index step = 1024;
      std::array<typename Stored::c_type, step> values;
      std::array<std::int16_t, step> levels;
      Index row = 0;
      while (row < batch.rows.count) {
        std::int64_t stored = 0;
        const Index count =
            reader.ReadBatch(std::min(step, batch.rows.count - row), levels.data(), nullptr, values.data(), &stored);
        if (count == 0) fail("it has too few values");
        const Index whole =
            stored == count ? count : std::find(levels.begin(), levels.begin() + stored, 0) - levels.begin();
        for (Index i = 0; i < whole; ++i, ++row) {
          if (is_text_) {
            batch.labels[row] = bytes_of(values[i]);
          } else {
            batch.numbers[row * width + column_] = number_of(values[i]);
          }
        }
        if (whole < count) break;
      }
      return row;
    });
  }

 private:
  template <class Use>
  Index with_reader(const Use& use) {
    const Type::type stored = leaf_.physical_type();
    if (stored == Type::BOOLEAN) return use(static_cast<parquet::BoolReader&>(*reader_));
    if (stored == Type::INT32) return use(static_cast<parquet::Int32Reader&>(*reader_));
    if (stored == Type::INT64) return use(static_cast<parquet::Int64Reader&>(*reader_));
    if (stored == Type::FLOAT) return use(static_cast<parquet::FloatReader&>(*reader_));
    if (stored == Type::DOUBLE) return use(static_cast<parquet::DoubleReader&>(*reader_));
    if (stored == Type::BYTE_ARRAY) return use(static_cast<parquet::ByteArrayReader&>(*reader_));
    return use(static_cast<parquet::FixedLenByteArrayReader&>(*reader_));
  }

  /// Empty for a number.
  template <class Value>
  std::string_view bytes_of(const Value& value) const {
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      return {reinterpret_cast<const char*>(value.ptr), value.len};
    } else if constexpr (std::is_same_v<Value, parquet::FixedLenByteArray>) {
      return {reinterpret_cast<const char*>(value.ptr), static_cast<std::size_t>(leaf_.type_length())};
    } else {
      return {};
    }
  }

  template <class Value>
  double number_of(const Value& value) const {
    if constexpr (std::is_floating_point_v<Value> || std::is_same_v<Value, bool>) {
      return value;
    } else if constexpr (std::is_integral_v<Value>) {
      if (is_unsigned_) return static_cast<double>(static_cast<std::make_unsigned_t<Value>>(value));
      return unit_ == 1 ? static_cast<double>(value) : static_cast<double>(value / unit_);
    } else {
      if (is_half_) return arrow::util::Float16::FromLittleEndian(value.ptr).ToDouble();
      // A decimal, in two's complement with the highest byte first.
      const std::string_view bytes = bytes_of(value);
      long double units = !bytes.empty() && value.ptr[0] >= 128 ? -1 : 0;
      for (const unsigned char byte : bytes) units = 256 * units + byte;
      return static_cast<double>(units / unit_);
    }
  }

  const parquet::ColumnDescriptor& leaf_;
  Index column_;
  bool is_text_;
  bool is_unsigned_ = false;
  bool is_half_ = false;
  long double unit_ = 1;  // of a decimal
  std::shared_ptr<parquet::ColumnReader> reader_;
};

class ParquetTable final : public StoredTable {
 public:
  /// The file is mapped, so that only the pages with this rank's rows are read, however large a row group is.
  explicit ParquetTable(const std::string& path) {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    file_ = parquet::ParquetFileReader::OpenFile(path, true, properties);
    const parquet::FileMetaData& footer = *file_->metadata();
    const parquet::schema::GroupNode& fields = *footer.schema()->group_node();
    for (int field = 0; field < fields.field_count(); ++field) {
      columns.push_back(column_of(*fields.field(field)));
      leaves_.push_back(footer.schema()->ColumnIndex(*fields.field(field)));
    }
    if (footer.key_value_metadata()) {
      mark_time_spans(footer, columns);
      pandas_metadata = footer.key_value_metadata()->Get("pandas").ValueOr("");
    }
    for (int group = 0; group < footer.num_row_groups(); ++group) {
      const Index rows = footer.RowGroup(group)->num_rows();
      if (rows < 0 || rows > footer.num_rows() - starts_.back()) fail("its counts of rows disagree");
      starts_.push_back(starts_.back() + rows);
    }
    if (starts_.back() != footer.num_rows()) fail("its counts of rows disagree");
    dimensions = {starts_.back(), std::ssize(columns)};
    has_names = true;
  }

  /// Each thread unpacks at least a page and a dictionary of every column.
  int most_threads(Extent rows) const override {
    constexpr Index least_rows = 1 << 16;
    const Index groups = group_of(rows.end() - 1) - group_of(rows.first) + 1;
    return static_cast<int>(std::min<Index>(std::max(groups, rows.count / least_rows), 64));
  }

  void read(Extent rows, const BatchSink& sink) const override {
    for (int group = group_of(rows.first); starts_[group] < rows.end(); ++group) {
      const Index first = std::max(rows.first, starts_[group]);
      read_group(group, {first, std::min(rows.end(), starts_[group + 1]) - first}, sink);
    }
  }

 private:
  int group_of(Index row) const {
    return static_cast<int>(std::ranges::upper_bound(starts_, row) - starts_.begin() - 1);
  }

  void read_group(int group, Extent rows, const BatchSink& sink) const {
    const Index width = std::ssize(columns);
    const Index step = std::max<Index>(batch_rows(width), 16);
    std::shared_ptr<parquet::RowGroupReader> reader;
    std::vector<std::optional<ColumnCursor>> cursors(width);
    RowBatch batch;
    for (Index row = rows.first; row < rows.end(); row += step) {
      batch.rows = {row, std::min(step, rows.end() - row)};
      batch.numbers.resize(batch.rows.count * width);
      Index null_column = -1;
      for (Index column = 0; column < width; ++column) {
        if (sink.uses[column] == CellUse::skip) continue;
        const bool is_text = columns[column].kind == Kind::text;
        if (is_text) batch.labels.resize(batch.rows.count);
        sink.progress();
        try {
          if (!reader) reader = file_->RowGroup(group);
          if (!cursors[column])
            cursors[column].emplace(*reader, leaves_[column], column, is_text, row - starts_[group]);
          const Index whole = cursors[column]->fill(batch, width);
          if (whole < batch.rows.count) null_column = column;
          batch.rows.count = whole;
        } catch (const std::bad_alloc&) {
          throw;
        } catch (const std::exception& error) {
          throw StoredFault{
              starts_[group], column,
              text("the row group that starts here is damaged (", error.what(), "); copy or download the file again")};
        }
      }
      sink.take(batch);
      if (null_column >= 0) {
        throw StoredFault{batch.rows.end(), null_column,
                          "the value is null; fill it in, remove the row, or leave the column out with --ignore"};
      }
    }
  }

  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::vector<int> leaves_;       // of each column, among the file's primitive fields
  std::vector<Index> starts_{0};  // of the row groups, and the count of all rows
};

std::unique_ptr<StoredTable> open_parquet(const std::string& path, const std::string& /*array*/) {
  try {
    return std::make_unique<ParquetTable>(path);
  } catch (const parquet::ParquetException& error) {
    throw Error{error.what()};
  }
}

}  // namespace

const void* metamr_plugin_3() {
  static constexpr TablePlugin plugin{open_parquet, nullptr};
  return &plugin;
}

}  // namespace metamr::detail
