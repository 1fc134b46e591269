#include "metamr/data/load.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include "data/input_file.hpp"
#include "data/shard_matrix.hpp"
#include "data/shard_sink.hpp"
#include "metamr/core/threads.hpp"

namespace metamr {
namespace detail {
namespace {

/// A file and what to take from it.
struct Source {
  std::unique_ptr<Table> table;
  ColumnPlan plan;
};

void check_options(const LoadOptions& options) {
  if (!options.targets.empty() && !options.labels.empty()) {
    fail("the targets come from columns or from a labels file, not from both");
  }
  const bool classes = options.one_hot || !options.classes.empty();
  if (!options.has_targets && (!options.targets.empty() || !options.labels.empty() || classes)) {
    fail("has_targets is false, so targets, labels and classes cannot be given");
  }
  if (options.like && options.like->features.empty() && options.like->roles.empty()) {
    fail("the schema to match has neither names nor roles of columns");
  }
}

Source open_labels(const Level& level, const TableShape& data, const LoadOptions& options) {
  auto table = open_table(level, options.labels, {.label_rows = data.rows});
  const TableShape& labels = table->shape();
  if (labels.rows != data.rows) {
    fail(labels.file, ": it has ", labels.rows, " rows of labels", labels.names.empty() ? "" : " below its header",
         ", but ", data.file, " has ", data.rows, " rows; give one label for each row");
  }
  ColumnPlan plan = plan_labels(labels, options);
  return {std::move(table), std::move(plan)};
}

/// Local. Makes and fills those of the shard's matrices that the plan has columns for.
template <class T>
void read_source(const Level& level, const Source& source, Extent share, ClassLabels* labels, Shard<T>& shard) {
  const ColumnPlan& plan = source.plan;
  Shard<T> read{.y = {level, share.count, labels != nullptr ? 0 : std::ssize(plan.targets)},
                .weights = {level, share.count, plan.weights ? 1 : 0}};
  read.x = ShardMatrix<T>::features(level, share.count, std::ssize(plan.features));
  ShardSink<T> sink{source.table->shape().columns, plan, labels, share.first};
  const Index columns = read.x.columns() + read.y.columns() + read.weights.columns();
  const Index step = chunk_rows(level, share.count, columns * Index{sizeof(T)});
  for (Index first = 0; first < share.count; first += step) {
    const Extent rows{first, std::min(step, share.count - first)};
    sink.aim_at({share.first + first, read.x.open(rows), read.y.open(rows), read.weights.open(rows)});
    source.table->read({share.first + first, rows.count}, reader_threads(level), sink);
    for (ShardMatrix<T>* matrix : {&read.x, &read.y, &read.weights}) matrix->close();
  }
  if (read.x.columns() > 0) shard.x = std::move(read.x);
  if (read.y.columns() > 0) shard.y = std::move(read.y);
  if (read.weights.columns() > 0) shard.weights = std::move(read.weights);
}

template <class T>
ShardMatrix<T> one_hot(const Level& level, const ClassLabels& labels, Index rows, Index classes) {
  ShardMatrix<T> y{level, rows, classes};
  const Index step = chunk_rows(level, rows, classes * Index{sizeof(T)});
  for (Index first = 0; first < rows; first += step) {
    const MatrixView<T> chunk = y.open({first, std::min(step, rows - first)});
    on_threads(level.threads(), [&](int thread) {
      const Extent mine = even_share(chunk.rows(), thread, level.threads());
      for (Index i = mine.first; i < mine.end(); ++i) {
        std::fill(chunk[i].begin(), chunk[i].end(), T{0});
        chunk[i][labels.class_of(first + i)] = T{1};
      }
    });
    y.close();
  }
  return y;
}

template <class T>
Dataset<T> load_shard(const Level& level, const std::filesystem::path& path, const LoadOptions& options) {
  check_options(options);
  Source data{open_table(level, path, header_hints(options)), {}};
  const TableShape& shape = data.table->shape();
  data.plan = plan_columns(shape, options);
  const Source labels = options.labels.empty() ? Source{} : open_labels(level, shape, options);
  const Source& targets = labels.table ? labels : data;
  const Extent share = even_share(shape.rows, level.rank(), level.ranks());

  Schema schema = options.like ? *options.like : schema_of(shape, data.plan);
  if (!options.like && labels.table) schema.targets = schema_of(labels.table->shape(), labels.plan).targets;
  if (!options.classes.empty()) schema.classes = options.classes;
  if (!options.has_targets) schema.targets = schema.classes = {};

  std::optional<ClassLabels> classes;
  if (options.one_hot || !schema.classes.empty()) {
    if (targets.plan.targets.size() != 1) {
      fail(targets.table->shape().file, ": class labels take one column, not ", targets.plan.targets.size(),
           "; give one target, or drop --one-hot");
    }
    classes.emplace(share.count, reader_threads(level), schema.classes);
  }

  // Ranks meet after each file, so that the fault reported is the first in the first file.
  const auto shard = std::make_shared<Shard<T>>();
  for (const Source* source : {static_cast<const Source*>(&data), &labels}) {
    if (!source->table) continue;
    ClassLabels* const noted = classes && source == &targets ? &*classes : nullptr;
    level.together([&] { read_source(level, *source, share, noted, *shard); });
  }
  if (classes) {
    schema.classes = classes->agree(level, targets.table->shape().file);
    shard->y = one_hot<T>(level, *classes, share.count, std::ssize(schema.classes));
  }
  return dataset_of(level, std::move(*shard), std::move(schema));
}

}  // namespace
}  // namespace detail

template <class T>
Dataset<T> load(const Level& level, const std::filesystem::path& path, const LoadOptions& options) {
  return level.guard([&] { return detail::load_shard<T>(level, path, options); });
}

template Dataset<float> load(const Level&, const std::filesystem::path&, const LoadOptions&);
template Dataset<double> load(const Level&, const std::filesystem::path&, const LoadOptions&);

}  // namespace metamr
