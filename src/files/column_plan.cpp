#include "files/column_plan.hpp"

#include <algorithm>

#include "files/text/cells.hpp"
#include "metamr/detail/files/name_match.hpp"

namespace metamr::detail {
namespace {

/// As under pandas' `,0,1`, where `0` is one column's name and the index of the row numbers.
void refuse_name_of_row_numbers(const TableShape& table, const std::string& name, const char* option) {
  const Index index = parse_index(name).value_or(table.columns);
  if (index >= table.columns || (!table.names[index].empty() && std::ranges::count(table.row_numbers, index) == 0))
    return;
  fail(table.file, ": ", option, " ", name, " may be the column called ", excerpt(name),
       " or the row numbers at index ", index, "; give \"'", name, "'\" for the name, or 0", name, " for the index");
}

Index find_column(const TableShape& table, const Column& column, const char* option) {
  const std::vector<std::string>& names = table.names;
  for (const bool any_case : {false, true}) {
    const std::string wanted = any_case ? name_key(column.text()) : column.text();
    const auto matches = [&](const std::string& name) { return (any_case ? name_key(name) : name) == wanted; };
    const auto named = column.may_be_name() ? std::find_if(names.begin(), names.end(), matches) : names.end();
    if (named == names.end()) continue;
    refuse_name_of_row_numbers(table, column.text(), option);
    if (std::count_if(named, names.end(), matches) == 1) return named - names.begin();
    fail(table.file, ": several columns are called ", excerpt(column.text()), "; give ", option, " an index");
  }
  const auto index = parse_index(column.text());
  if (index && *index < table.columns) return *index;
  fail(table.file, ": there is no column ", excerpt(column.text()), " for ", option, "; give an index from 0 to ",
       table.columns - 1, names.empty() ? ", as the file has no header" : " or one of " + list_of(names));
}

/// Hands out a table's columns, each at most once.
class Claims {
 public:
  explicit Claims(const TableShape& table) : table_(table), owners_(table.columns) {}

  Index take(Index column, const char* owner) {
    if (owners_[column] != nullptr) {
      fail(table_.file, ": column ", table_.names.empty() ? text(column) : excerpt(table_.names[column]),
           " is wanted for ", owners_[column], " and again for ", owner, "; give each column one use");
    }
    owners_[column] = owner;
    return column;
  }

  Index take(const Column& column, const char* option) { return take(find_column(table_, column, option), option); }

  /// The columns of these names. Where a name recurs, the file must have it equally often.
  std::vector<Index> take_named(const std::vector<std::string>& names, const char* owner) {
    const std::vector<Index> columns = left();
    std::vector<std::string> offered;
    offered.reserve(columns.size());
    for (const Index column : columns) offered.push_back(table_.names[column]);
    const auto refuse = [&](const std::string& name, std::size_t found, std::size_t wanted) {
      fail(table_.file, ": ", found, " columns are called ", excerpt(name), ", but only ", wanted, " can be among ",
           owner, "; rename the rest, or leave them out by index with --ignore");
    };
    std::vector<Index> taken = match_names(names, offered, refuse);
    for (Index& place : taken) {
      if (place >= 0) place = take(columns[place], owner);
    }
    const Index lacking = std::find(taken.begin(), taken.end(), -1) - taken.begin();
    if (lacking == std::ssize(names)) return taken;
    const Index claimed = std::find(table_.names.begin(), table_.names.end(), names[lacking]) - table_.names.begin();
    if (claimed < table_.columns && owners_[claimed] != owner) take(claimed, owner);  // throws
    fail(table_.file, ": there is no column ", excerpt(names[lacking]), " for ", owner, "; add it, or rename one of ",
         list_of(table_.names));
  }

  /// Those that nothing else has claimed.
  std::vector<Index> take_row_numbers() {
    std::vector<Index> taken;
    for (const Index column : table_.row_numbers) {
      if (owners_[column] == nullptr) taken.push_back(take(column, "row numbers"));
    }
    return taken;
  }

  std::vector<Index> left() const {
    std::vector<Index> columns;
    for (Index column = 0; column < table_.columns; ++column) {
      if (owners_[column] == nullptr) columns.push_back(column);
    }
    return columns;
  }

 private:
  const TableShape& table_;
  std::vector<const char*> owners_;
};

void refuse_nameless(const TableShape& table, const std::vector<Index>& columns) {
  for (const Index column : columns) {
    if (table.names.empty() || !table.names[column].empty()) continue;
    fail(table.file, ", column ", column + 1, ": the header gives it no name, as for row numbers",
         "; name it, or leave it out with --ignore ", column, " (counted from 0)");
  }
}

void plan_afresh(const TableShape& table, Claims& claims, bool needs_target, ColumnPlan& plan) {
  plan.row_numbers = claims.take_row_numbers();
  plan.features = claims.left();
  if (needs_target && table.images) {
    fail(table.file, ": the file holds images and no target; name a file of labels with --labels");
  }
  if (needs_target && !plan.features.empty()) {
    plan.targets = {plan.features.back()};
    plan.features.pop_back();
    plan.takes_last_as_target = true;
  }
  if (plan.features.empty()) {
    fail(table.file, ": of its ", table.columns, table.columns == 1 ? " column" : " columns",
         ", none is left as a feature", plan.row_numbers.empty() ? "" : ", as row numbers are left out",
         "; check the column options", needs_target ? ", or give the targets in a second file with --labels" : "");
  }
  refuse_nameless(table, claims.left());
}

void match_by_name(const TableShape& table, const Schema& like, Claims& claims, bool needs_target, ColumnPlan& plan) {
  plan.features = claims.take_named(like.features, "the model's features");
  if (needs_target) plan.targets = claims.take_named(like.targets, "the model's targets");
  plan.row_numbers = claims.take_row_numbers();
  if (!needs_target || !like.targets.empty()) return;
  plan.targets = claims.left();
  if (plan.targets.size() != 1) {
    fail(table.file, ": no one column is left as the target; give the targets in a second file");
  }
}

/// The role of each column, if the table is laid out like the training file but for the row numbers of either.
std::vector<Index> roles_by_position(const TableShape& table, const Schema& like, const std::vector<Index>& row_numbers,
                                     bool needs_target) {
  std::vector<Index> roles = like.roles;
  const auto is_unused = [&](Index column) { return roles[column] == unused_role; };
  if (std::ssize(roles) == table.columns && std::ranges::all_of(row_numbers, is_unused)) return roles;
  // A narrower file might lack the targets, if they are not needed, or a later unused column, and not the row numbers.
  const bool unused_lead = std::ranges::is_partitioned(roles, [](Index role) { return role == unused_role; });
  while (needs_target && unused_lead && !like.features.empty() && std::ssize(roles) > table.columns && is_unused(0)) {
    roles.erase(roles.begin());
  }
  if (std::ssize(roles) + std::ssize(row_numbers) != table.columns) return {};
  for (const Index column : row_numbers) roles.insert(roles.begin() + column, unused_role);
  return roles;
}

void match_by_position(const TableShape& table, const LoadOptions& options, Claims& claims, bool needs_target,
                       ColumnPlan& plan) {
  const Schema& like = *options.like;
  plan.row_numbers = claims.take_row_numbers();
  const std::vector<Index> roles = roles_by_position(table, like, plan.row_numbers, needs_target);
  const Index features = feature_columns(like);
  const Index targets = std::ranges::count_if(like.roles, [](Index role) { return role >= 0; });
  const std::vector<Index> left = claims.left();
  const bool same_width = !roles.empty();
  // Where the training targets came from a labels file, one more column can only be the target.
  const bool bare =
      needs_target ? std::ssize(left) == features + 1 && targets == 0 && !same_width : std::ssize(left) == features;

  if (bare) {
    plan.features.assign(left.begin(), left.begin() + features);
    if (needs_target) plan.targets = {left.back()};
  } else if (!options.has_targets && !table.names.empty() && std::ssize(left) > features) {
    // A header shows that this file was written apart from the training file, so its layout may differ.
    fail(table.file, ": the model takes ", features, " of the columns ", list_of(table.names),
         ", but its data had no header to match them by; say which to leave out with --ignore");
  } else if (same_width && (!needs_target || targets > 0)) {
    if (needs_target) plan.targets.resize(targets);
    for (Index column = 0; column < table.columns; ++column) {
      if (roles[column] == feature_role) plan.features.push_back(claims.take(column, "the model's features"));
      if (roles[column] >= 0 && needs_target) plan.targets.at(roles[column]) = claims.take(column, "the targets");
    }
  } else {
    fail(table.file, ": it has ", left.size(), left.size() == 1 ? " column" : " columns", " to use",
         plan.row_numbers.empty() ? "" : " beside its row numbers", ", but the model takes ", features,
         features == 1 ? " feature" : " features", needs_target ? " and needs targets" : "",
         "; lay the file out like the training file, ",
         needs_target ? "or give the targets in a second file" : "or leave out other columns with --ignore");
  }
}

}  // namespace

Index feature_columns(const Schema& schema) {
  if (schema.libsvm) return schema.libsvm->features;
  return schema.roles.empty() ? std::ssize(schema.features) : std::ranges::count(schema.roles, feature_role);
}

ColumnPlan plan_columns(const TableShape& table, const LoadOptions& options) {
  Claims claims{table};
  ColumnPlan plan;
  for (const Column& column : options.targets) plan.targets.push_back(claims.take(column, "--target"));
  if (options.weights) plan.weights = claims.take(*options.weights, "--weights");
  for (const Column& column : options.ignore) claims.take(column, "--ignore");

  const bool needs_target = options.has_targets && options.targets.empty() && options.labels.empty();
  if (!options.like) {
    plan_afresh(table, claims, needs_target, plan);
  } else if (!table.names.empty() && !options.like->features.empty()) {
    match_by_name(table, *options.like, claims, needs_target, plan);
  } else {
    match_by_position(table, options, claims, needs_target, plan);
    refuse_nameless(table, plan.features);
    plan.passes_over_names =
        !table.names.empty() && plan.features.size() + (needs_target ? plan.targets.size() : 0) > 1;
  }
  return plan;
}

ColumnPlan plan_labels(const TableShape& labels, const LoadOptions& options) {
  if (options.like && options.like->targets.size() > 1 && !labels.names.empty()) {
    return {.targets = Claims{labels}.take_named(options.like->targets, "the model's targets")};
  }
  Claims claims{labels};
  ColumnPlan plan;
  plan_afresh(labels, claims, false, plan);
  std::swap(plan.features, plan.targets);
  return plan;
}

Schema schema_of(const TableShape& table, const ColumnPlan& plan) {
  Schema schema;
  schema.roles.assign(table.columns, unused_role);
  for (const Index column : plan.features) {
    schema.roles[column] = feature_role;
    if (!table.names.empty()) schema.features.push_back(table.names[column]);
  }
  Index target = 0;
  for (const Index column : plan.targets) {
    schema.roles[column] = target++;
    if (!table.names.empty()) schema.targets.push_back(table.names[column]);
  }
  for (Index left = table.index_columns; left > 0 && schema.roles.back() == unused_role; --left)
    schema.roles.pop_back();
  return schema;
}

}  // namespace metamr::detail
