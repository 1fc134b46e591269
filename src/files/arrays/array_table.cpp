#include "files/arrays/array_table.hpp"

#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

namespace metamr::detail {
namespace {

/// A column-major file is read in bands of rows, with one read for each column of a band.
constexpr Index band_bytes = Index{64} << 20;

class ArrayTable final : public Table {
 public:
  ArrayTable(std::shared_ptr<InputFile> file, ArrayLayout layout)
      : file_(std::move(file)), layout_(std::move(layout)), decode_(decoder_for(layout_.element)) {
    shape_ = array_shape(file_->name(), layout_.dimensions);
    row_bytes_ = shape_.columns * layout_.element.bytes;
    const ElementType type = layout_.element;
    shape_.fits_f32 = type.is_text() || type.bytes <= (type.kind == 'f' || type.kind == 'B' ? 4 : 1);
    shape_.has_checksums = layout_.checksum.has_value();
  }

  void check_size() override {
    const Index bytes = file_->size() - layout_.offset;
    if (bytes / row_bytes_ < shape_.rows) {
      fail(shape_.file, ": the file is cut off: its header declares ", shape_.rows, " rows, but it has the bytes for ",
           bytes / row_bytes_, "; copy or download it again");
    }
    if (bytes > shape_.rows * row_bytes_) {
      fail(shape_.file, ": ", bytes - shape_.rows * row_bytes_, " bytes follow the ", shape_.rows,
           " rows that the header declares; save one array to a file");
    }
  }

  void read(Extent rows, int threads, const RowSink& sink) override {
    if (layout_.checksum && rows.first == 0) {
      sum_ ^= *layout_.checksum;
      add_to_sum(0, file_->peek({0, layout_.offset}));
    }
    has_read_ = true;
    is_row_major() ? read_by_rows(rows, threads, sink) : read_by_columns(rows, threads, sink);
  }

  std::vector<ChecksumShare> take_checksums() override {
    if (!layout_.checksum || !std::exchange(has_read_, false)) return {};
    return {{0, shape_.file, sum_.exchange(0)}};
  }

  bool is_mappable(Index element_bytes) const override {
    const ElementType type = layout_.element;
    return file_->seekable() && is_row_major() && type.kind == 'f' && type.bytes == element_bytes &&
           type.big_endian == (std::endian::native == std::endian::big) &&
           (file_->member_offset() + layout_.offset) % element_bytes == 0;
  }

  Mapping map(Extent rows) override {
    return file_->map({layout_.offset + rows.first * row_bytes_, rows.count * row_bytes_});
  }

  void close() override { file_->close(); }

 private:
  bool is_row_major() const { return !layout_.column_major || shape_.columns == 1; }

  /// The CRC of a file is the exclusive or of those of its pieces, each shifted by the bytes that follow it.
  void add_to_sum(Index offset, std::string_view bytes) {
    if (!layout_.checksum) return;
    const uLong piece = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    sum_ ^= static_cast<std::uint32_t>(crc32_combine(piece, 0, file_->size() - offset - std::ssize(bytes)));
  }

  /// The label among a row of texts, if the sink wants one.
  std::string label_in(const char* row, Index column_stride, std::span<const CellUse> uses) const {
    std::string label;
    for (Index column = 0; column < shape_.columns; ++column) {
      if (uses[column] == CellUse::number) throw CellError{column, text_is_no_number};
      if (uses[column] == CellUse::skip) continue;
      check_stored_label(label = decode_text(layout_.element, row + column * column_stride), column);
    }
    return label;
  }

  /// Rows in memory, with the bytes from one row to the next and from one column to the next.
  struct Stored {
    const char* data;
    Index row_stride;
    Index column_stride;
  };

  void decode_rows(Stored stored, Extent rows, int thread, const RowSink& sink) const {
    std::vector<double> numbers(shape_.columns);
    std::string label;
    for (Index i = 0; i < rows.count; ++i) {
      file_->progress().at(i);
      const char* const row = stored.data + i * stored.row_stride;
      try {
        if (decode_ != nullptr) {
          decode_(row, stored.column_stride, numbers);
        } else {
          label = label_in(row, stored.column_stride, sink.uses);
        }
        sink.put({thread, rows.first + i, numbers.data(), label});
      } catch (const CellError& error) {
        fail(shape_.file, ", row ", rows.first + i + 1, ", column ", error.column() + 1, ": ", error.what());
      }
    }
  }

  void read_by_rows(Extent rows, int threads, const RowSink& sink) {
    const Index step = std::max<Index>(1, piece_bytes / row_bytes_);
    std::vector<Extent> pieces;
    for (Index row = rows.first; row < rows.end(); row += step) {
      pieces.push_back({layout_.offset + row * row_bytes_, std::min(step, rows.end() - row) * row_bytes_});
    }
    file_->visit(pieces, threads, [&](int thread, Index piece, std::string_view bytes) {
      add_to_sum(pieces[piece].first, bytes);
      decode_rows({bytes.data(), row_bytes_, layout_.element.bytes},
                  {rows.first + piece * step, std::ssize(bytes) / row_bytes_}, thread, sink);
    });
  }

  /// Where a column-major file's column belongs in a row, which is flattened with the last index running fastest.
  Index flattened(Index stored_column) const {
    Index column = 0;
    for (const Index size : std::span{layout_.dimensions}.subspan(1)) {
      column = column * size + stored_column % size;
      stored_column /= size;
    }
    return column;
  }

  void read_by_columns(Extent rows, int threads, const RowSink& sink) {
    const Index element = layout_.element.bytes;
    const Index step = (band_bytes / row_bytes_) | 1;  // odd, so that a row's elements fall in different cache sets
    std::vector<char> band(std::min(step, rows.count) * row_bytes_);
    for (Index first = rows.first; first < rows.end(); first += step) {
      const Index count = std::min(step, rows.end() - first);
      const Index column_bytes = count * element;
      share_out(shape_.columns, file_->seekable() ? threads : 1, [&](int /*thread*/, Extent columns) {
        for (Index column = columns.first; column < columns.end(); ++column) {
          const Index offset = layout_.offset + (column * shape_.rows + first) * element;
          const std::span<char> to = std::span{band}.subspan(flattened(column) * column_bytes, column_bytes);
          file_->read(offset, to);
          add_to_sum(offset, {to.data(), to.size()});
        }
      });
      share_out(count, threads, [&](int thread, Extent mine) {
        decode_rows({band.data() + mine.first * element, element, column_bytes}, {first + mine.first, mine.count},
                    thread, sink);
      });
    }
  }

  std::shared_ptr<InputFile> file_;
  ArrayLayout layout_;
  Decoder decode_;  // null for text
  Index row_bytes_ = 0;
  bool has_read_ = false;
  std::atomic<std::uint32_t> sum_ = 0;
};

}  // namespace

TableShape array_shape(const std::string& file, const std::vector<Index>& dimensions) {
  if (dimensions.empty()) fail(file, ": the array is a single value; save it with a row for each record");
  if (std::ranges::min(dimensions) < 0)
    fail(file, ": the shape of the array is damaged; copy or download the file again");
  if (std::count(dimensions.begin() + 1, dimensions.end(), 0) > 0) {
    fail(file, ": the array has no columns; check the step that wrote it");
  }
  TableShape shape{.file = file, .rows = dimensions[0], .columns = 1, .images = dimensions.size() > 2};
  for (const Index size : std::span{dimensions}.subspan(1)) {
    if (size > most_columns / shape.columns) {
      fail(file, ": a row has more than ", most_columns, " values; check that the first dimension counts records");
    }
    shape.columns *= size;
  }
  return shape;
}

std::unique_ptr<Table> open_array(std::shared_ptr<InputFile> file, const ArrayLayout& layout) {
  return std::make_unique<ArrayTable>(std::move(file), layout);
}

}  // namespace metamr::detail
