#include "data/class_labels.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "data/cells.hpp"
#include "data/table.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::detail {
namespace {

/// From here on a double no longer tells neighbouring whole numbers apart.
constexpr double exact_limit = 0x1p53;

/// The one spelling of a label.
std::string class_name(const std::string& label) {
  const auto number = parse_number(label);
  return number && std::abs(*number) < exact_limit ? format_number(*number) : label;
}

void check_label(const std::string& label, Index column) {
  if (marks_missing(label) || !std::isfinite(parse_number(label).value_or(0))) {
    throw CellError{column, excerpt(label) + " marks a missing value, not a class; give the row a label, or remove it"};
  }
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
  if (std::ssize(label) > longest_label || std::any_of(label.begin(), label.end(), is_control)) {
    throw CellError{column, text(excerpt(label), " is no class label; give up to ", longest_label, " bytes of text")};
  }
}

struct ClassOrder {
  static auto key(const std::string& name) {
    const auto number = parse_number(name);
    return std::tuple<bool, double, const std::string&>{!number, number.value_or(0), name};
  }

  bool operator()(const std::string& a, const std::string& b) const { return key(a) < key(b); }
};

}  // namespace

ClassLabels::ClassLabels(Index rows, int threads, const std::vector<std::string>& given)
    : given_(given), ids_(rows), spellings_(threads) {
  if (std::ssize(given) > most_classes) fail("there may be at most ", most_classes, " classes, not ", given.size());
  for (const std::string& label : given) {
    if (!names_.emplace(class_name(label), static_cast<Id>(names_.size())).second) {
      fail("the class ", excerpt(label), " is given twice");
    }
  }
}

void ClassLabels::note(int thread, Index position, std::string_view text, double number, Index column) {
  if (text.empty() && std::isfinite(number) && std::abs(number) >= exact_limit) {
    throw CellError{column, format_number(number) + " is too large for a class label; number the classes from 0"};
  }
  const std::string label = text.empty() ? format_number(number) : std::string{text};
  Ids& known = spellings_[thread];
  if (const auto found = known.find(label); found != known.end()) {
    ids_[position] = found->second;
    return;
  }
  check_label(label, column);
  ids_[position] = id_of(class_name(label), column);
  if (std::ssize(known) < most_classes) known.emplace(label, ids_[position]);
}

ClassLabels::Id ClassLabels::id_of(const std::string& name, Index column) {
  const std::lock_guard lock{mutex_};
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (!given_.empty()) {
    throw CellError{column, text("the label ", excerpt(name), " is none of the ", given_.size(),
                                 " known classes; correct it, or train on data that has this class")};
  }
  // Too many classes are reported only by `agree`, so that the first error does not depend on the rank count.
  if (std::ssize(names_) > most_classes) return 0;
  return names_.emplace(name, static_cast<Id>(names_.size())).first->second;
}

std::vector<std::string> ClassLabels::agree(const Level& level, const std::string& file) {
  class_of_id_.resize(names_.size());
  if (!given_.empty()) {
    for (const auto& [name, id] : names_) class_of_id_[id] = id;
    return given_;
  }
  std::string mine;
  for (const auto& [name, id] : names_) mine += name + '\n';
  std::set<std::string, ClassOrder> all;
  for (const std::string& theirs : all_gather(level, mine)) {
    for (std::string_view rest = theirs; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
      all.emplace(rest.substr(0, rest.find('\n')));
    }
    if (std::ssize(all) > most_classes) {
      fail(file, ": the target has more than ", most_classes, " distinct values, too many for classes; ",
           "choose another column with --target, or drop --one-hot");
    }
  }
  std::vector<std::string> classes(all.begin(), all.end());
  for (const auto& [name, id] : names_) {
    class_of_id_[id] = std::lower_bound(classes.begin(), classes.end(), name, ClassOrder{}) - classes.begin();
  }
  return classes;
}

}  // namespace metamr::detail
