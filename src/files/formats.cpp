#include "files/formats.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/frames.hpp"
#include "exchange/scan.hpp"
#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"
#include "files/text_tables.hpp"

namespace metamr {
namespace detail {
namespace {

std::unique_ptr<Table> open_binary(const Parts& parts, Index part) {
  const std::shared_ptr<InputFile>& file = parts.file(part);
  return is_array(file->peek({0, 16})) ? open_array(file, read_array_header(*file))
                                       : open_container(file, parts.array(part));
}

/// Opens any part on any rank. The table of all parts keeps it.
class PartOpener {
 public:
  /// Collective, within a guard.
  PartOpener(Parts parts, TextHints hints) : parts_(std::move(parts)), texts_(parts_, std::move(hints)) {}

  const Parts& parts() const { return parts_; }
  bool has_table(Index part) const { return !parts_.is_text(part) || texts_.has_table(part); }

  void locate(const std::vector<PartRead>& reads) { texts_.locate(reads); }

  /// Local, and once for each part that has a table.
  std::unique_ptr<Table> open(Index part) {
    parts_.file(part)->progress()();
    std::unique_ptr<Table> table = parts_.is_text(part) ? texts_.open(part) : open_binary(parts_, part);
    if (parts_.is_mine(part)) table->check_size();
    table->close();
    return table;
  }

 private:
  Parts parts_;
  TextTables texts_;
};

/// What all ranks learn of each part's table.
struct Outline {
  Index rows = 0;
  Index columns = 0;  ///< 0 for a part that has no say
  Index index_columns = 0;
  bool has_names = false;
  bool has_ids = false;
  bool has_notices = false;
  bool images = false;
  bool ends_in_delimiter = false;
  char decimal = 0;
  bool has_checksums = false;
};

/// No rows, and no columns but its row numbers.
bool is_empty_frame(const TableShape& shape) {
  return shape.rows == 0 && std::ssize(shape.row_numbers) == shape.columns;
}

Outline outline_of(const TableShape& shape) {
  if (is_empty_frame(shape)) return {};
  return {shape.rows,    shape.columns,          shape.index_columns, !shape.names.empty(),
          shape.has_ids, !shape.notices.empty(), shape.images,        shape.ends_in_delimiter,
          shape.decimal, shape.has_checksums};
}

/// A data frame stores its index only if that is no plain range, so parts may differ in it. Then none is a column.
void drop_uneven_indices(std::vector<Outline>& outlines, Index first) {
  const auto differs = [&](const Outline& part) {
    return part.columns > 0 && part.index_columns != outlines[first].index_columns;
  };
  if (std::ranges::none_of(outlines, differs)) return;
  for (Outline& part : outlines) part.columns -= std::exchange(part.index_columns, 0);
}

constexpr const char* make_parts_agree = "; give all parts the same columns, or move the file out of the folder";

void check_width(const std::string& file, const Outline& part, const std::string& first_file, const Outline& first) {
  if (part.columns != first.columns) {
    fail(file, ": it has ", part.columns, part.columns == 1 ? " column" : " columns", ", but ", first_file, " has ",
         first.columns, make_parts_agree);
  }
  if (part.has_ids != first.has_ids) fail(file, ": of it and ", first_file, ", only one has ids", make_parts_agree);
}

void check_names(const TableShape& part, const TableShape& model) {
  for (Index i = 0; i < std::min(std::ssize(part.names), std::ssize(model.names) - model.index_columns); ++i) {
    if (part.names[i] == model.names[i] || folded(part.names[i]) == folded(model.names[i])) continue;
    fail(part.file, ", column ", i + 1, ": it is called ", excerpt(part.names[i]), ", but ", excerpt(model.names[i]),
         " in ", model.file, make_parts_agree);
  }
}

/// Collective. One part's shape without its rows and notices. Only its surveyor has a `table`.
TableShape shape_from_surveyor(const Parts& parts, Index part, const Outline& outline, const Table* table) {
  TableShape shape{.file = parts.file(part)->path(),
                   .columns = outline.columns,
                   .names = table != nullptr ? table->shape().names : std::vector<std::string>{},
                   .images = outline.images,
                   .has_ids = outline.has_ids,
                   .decimal = outline.decimal,
                   .row_numbers = table != nullptr ? table->shape().row_numbers : std::vector<Index>{},
                   .index_columns = outline.index_columns,
                   .ends_in_delimiter = outline.ends_in_delimiter};
  if (!shape.names.empty()) shape.names.resize(shape.columns);
  std::erase_if(shape.row_numbers, [&](Index column) { return column >= shape.columns; });
  broadcast_texts(parts.level(), shape.names, parts.surveyor(part));
  broadcast(parts.level(), shape.row_numbers, parts.surveyor(part));
  return shape;
}

/// Collective. Those of all ranks' tables, in order.
std::vector<std::string> gather_notices(const Level& level, const std::vector<std::unique_ptr<Table>>& tables) {
  std::string mine;
  for (const auto& table : tables) {
    if (!table) continue;
    for (const std::string& notice : table->shape().notices) {
      append_frame(mine, 0, [&](std::string& bytes) { bytes += notice; });
    }
  }
  std::vector<std::string> all;
  const auto join = [](std::string_view lower, std::string_view higher) { return std::string{lower}.append(higher); };
  for_each_frame(scan_bytes(level, std::move(mine), join).all,
                 [&](Index /*number*/, std::string_view notice) { all.emplace_back(notice); });
  return all;
}

/// Collective, within a guard.
OpenTable join_parts(const std::shared_ptr<PartOpener>& opener) {
  const Parts& parts = opener->parts();
  std::vector<std::unique_ptr<Table>> tables(parts.size());
  std::vector<Outline> outlines = parts.gather([&](Index part) {
    return opener->has_table(part) ? outline_of((tables[part] = opener->open(part))->shape()) : Outline{};
  });
  const Index first = std::ranges::find_if(outlines, &Outline::columns) - outlines.begin();
  if (first == parts.size()) fail(parts.name(), ": no part has any rows; check the step that wrote it");
  drop_uneven_indices(outlines, first);
  const Index named = std::ranges::find_if(outlines, &Outline::has_names) - outlines.begin();
  const Index model = named < parts.size() ? named : first;
  TableShape shape = shape_from_surveyor(parts, model, outlines[model], tables[model].get());
  parts.level().together([&] {
    for (Index part = parts.mine().first; part < parts.mine().end(); ++part) {
      if (!tables[part] || is_empty_frame(tables[part]->shape())) continue;
      check_width(tables[part]->shape().file, outlines[part], parts.file(first)->path(), outlines[first]);
      check_names(tables[part]->shape(), shape);
    }
  });
  if (std::ranges::any_of(outlines, &Outline::has_notices)) shape.notices = gather_notices(parts.level(), tables);
  std::vector<Index> starts{0};
  for (const Outline& outline : outlines) starts.push_back(starts.back() + outline.rows);
  shape.has_checksums = std::ranges::any_of(outlines, &Outline::has_checksums);
  shape.file = parts.name();
  shape.rows = starts.back();
  return {join_tables(std::move(shape), starts, std::move(tables), [opener](Index part) { return opener->open(part); }),
          [opener, starts](Extent rows) { opener->locate(reads_of(starts, rows)); }};
}

/// Collective.
OpenTable only_part(const std::shared_ptr<PartOpener>& opener, Index part) {
  return {opener->parts().level().together([&] { return opener->open(part); }),
          [opener, part](Extent rows) { opener->locate({{.part = part, .rows = rows}}); }};
}

}  // namespace

bool holds_libsvm(Parts& parts, const LoadOptions& options) {
  parts.sample_mine();
  const Settled<TextFormat> format = parts.first<TextFormat>([&](Index part) {
    const TextFormat shown = parts.is_text(part) ? format_of(parts.sample(part), options.text) : TextFormat::delimited;
    return shown != TextFormat::detect ? std::optional{shown} : std::nullopt;
  });
  if (format.part < parts.size()) return format.value == TextFormat::libsvm;
  return options.like && options.like->libsvm && options.like->libsvm->features > 1;
}

OpenTable open_table(Parts input, TextHints hints) {
  const auto opener = std::make_shared<PartOpener>(std::move(input), std::move(hints));
  const Parts& parts = opener->parts();
  std::vector<Index> filled;
  for (Index part = 0; part < parts.size(); ++part) {
    if (opener->has_table(part)) filled.push_back(part);
  }
  if (filled.empty()) {
    fail(parts.name(), ": the file is empty but for blank, skipped and comment lines; check the step that wrote it");
  }
  OpenTable opened = filled.size() > 1 ? join_parts(opener) : only_part(opener, filled.front());
  if (opened.table->shape().rows == 0) {
    fail(parts.name(), ": the file has a header but no rows; check the step that wrote it");
  }
  return opened;
}

}  // namespace detail

Dtype natural_dtype(const Level& level, const Files& files, const LoadOptions& options) {
  return level.guard([&] {
    const detail::Parts parts{level, files, options.text, {options.on_progress}};
    const std::vector<Dtype> types = parts.gather([&](Index part) {
      const bool fits = !parts.is_text(part) && detail::open_binary(parts, part)->shape().fits_f32;
      parts.file(part)->close();
      return fits ? Dtype::f32 : Dtype::f64;
    });
    return std::ranges::max(types);
  });
}

bool is_sparse(const Level& level, const Files& files, const LoadOptions& options) {
  return level.guard([&] {
    detail::Parts parts{level, files, options.text, {options.on_progress}};
    return detail::holds_libsvm(parts, options);
  });
}

}  // namespace metamr
