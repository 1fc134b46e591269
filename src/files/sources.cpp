#include "files/sources.hpp"

#include "files/csv/csv.hpp"
#include "files/formats.hpp"

namespace metamr::detail {
namespace {

void check_options(const LoadOptions& options) {
  if (!options.targets.empty() && !options.labels.empty()) {
    fail("the targets come from columns or from a labels file, not from both");
  }
  const bool classes = options.one_hot || options.class_numbers || !options.classes.empty();
  if (!options.has_targets && (!options.targets.empty() || !options.labels.empty() || classes)) {
    fail("has_targets is false, so targets, labels and classes cannot be given");
  }
  if (options.like && feature_columns(*options.like) == 0)
    fail("the schema to match has neither names nor roles of columns");
}

/// For the main file, with the names that `plan_columns` will look for.
TextHints text_hints(const LoadOptions& options) {
  TextHints hints{.text = options.text, .header = options.header};
  if (options.like) {
    hints.names = hints.features = options.like->features;
    hints.names.insert(hints.names.end(), options.like->targets.begin(), options.like->targets.end());
  }
  for (const Column& column : options.targets) hints.names.push_back(column.text());
  for (const Column& column : options.ignore) hints.names.push_back(column.text());
  if (options.weights) hints.names.push_back(options.weights->text());
  return hints;
}

Source source_of(OpenTable opened) { return {std::move(opened.table), std::move(opened.locate)}; }

Source open_data(const Level& level, const Files& files, const LoadOptions& options) {
  Parts parts{level, files, options.text, {options.on_progress}};
  Source data;
  if (holds_libsvm(parts, options)) {
    const auto width = options.like ? feature_columns(*options.like) : options.text.features;
    data.libsvm = std::make_unique<LibsvmFile>(parts, width, options);
    if (options.has_targets && options.labels.empty()) data.plan.targets = {0};
  } else {
    data = source_of(open_table(std::move(parts), text_hints(options)));
    data.plan = plan_columns(data.shape(), options);
  }
  return data;
}

Source open_labels(const Level& level, const TableShape& data, const LoadOptions& options) {
  const TextOptions text{.format = TextFormat::delimited,
                         .decimal = options.text.decimal,
                         .comment = options.text.comment,
                         .encoding = options.text.encoding};
  const auto open = [&](HeaderLine header) {
    return source_of(open_table(Parts{level, options.labels, text, {options.on_progress}},
                                {.text = text, .header = header, .label_rows = data.rows, .decimal = data.decimal}));
  };
  Source source = open(HeaderLine::detect);
  const bool may_have_header = source.shape().names.empty() && source.shape().rows == data.rows + 1;
  if (may_have_header && options.header == HeaderLine::present) source = open(HeaderLine::present);
  const TableShape& labels = source.shape();
  if (labels.rows != data.rows) {
    fail(labels.file, ": it has ", labels.rows, " rows of labels", labels.names.empty() ? "" : " below its header",
         ", but ", data.file, " has ", data.rows, " rows; give one label for each row",
         may_have_header ? ", or --header if both files start with one" : "");
  }
  source.plan = plan_labels(labels, options);
  return source;
}

}  // namespace

std::vector<std::string> Source::notices() const {
  std::vector<std::string> notices = table ? table->shape().notices : std::vector<std::string>{};
  for (const Index column : plan.row_numbers) {
    const std::string name = shape().names.empty() ? "" : shape().names[column];
    const bool is_index = !name.empty() && !heads_row_numbers(name, column);
    notices.push_back(text(shape().file, ": column ", column + 1, name.empty() ? "" : " (" + excerpt(name) + ")",
                           " is taken for row numbers and left out; if it is data, ",
                           is_index ? "save it as a column, and not as the index" : "give it a name of its own"));
  }
  if (plan.passes_over_names) {
    notices.push_back(text(shape().file, ": the model's data had no header, so the columns are taken by position and ",
                           "not by name; check that they are in the training file's order"));
  }
  if (plan.takes_last_as_target && shape().names.empty() && shape().ends_in_delimiter) {
    notices.push_back(text(shape().file, ": its lines end in an empty cell, so the target is column ",
                           plan.targets[0] + 1, "; check that no column has lost its values"));
  }
  if (const Index values = libsvm ? libsvm->unseen_values() : 0; values > 0) {
    notices.push_back(text(shape().file, ": ", values, values == 1 ? " value has" : " values have",
                           " an index that training never saw, beyond the model's ", libsvm->layout().features,
                           " features, and so weight 0"));
  }
  return notices;
}

Sources open_sources(const Level& level, const Files& files, const LoadOptions& options) {
  check_options(options);
  Sources sources{.data = open_data(level, files, options)};
  auto& [data, labels, schema, has_classes] = sources;
  if (!options.labels.empty()) labels = open_labels(level, data.shape(), options);

  if (options.like) schema = *options.like;
  if (!options.like && data.table) schema = schema_of(data.shape(), data.plan);
  if (!options.like && labels.table) schema.targets = schema_of(labels.shape(), labels.plan).targets;
  if (!options.classes.empty()) schema.classes = options.classes;
  if (!options.has_targets) schema.targets = schema.classes = {};
  schema.class_numbers = options.has_targets && (options.class_numbers || schema.class_numbers);

  has_classes = options.one_hot || schema.class_numbers || !schema.classes.empty();
  if (has_classes && sources.targets().plan.targets.size() != 1) {
    fail(sources.targets().shape().file, ": class labels take one column, not ", sources.targets().plan.targets.size(),
         "; give one target, or drop --one-hot");
  }
  return sources;
}

}  // namespace metamr::detail
