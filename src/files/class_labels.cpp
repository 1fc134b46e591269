#include "files/class_labels.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>

#include "exchange/scan.hpp"
#include "files/table/table.hpp"
#include "files/text/cells.hpp"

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

bool is_fraction(const std::string& label) {
  const double number = parse_number(label).value_or(0);
  return number != std::trunc(number);
}

/// For a number without an exponent: its needless leading zeros, and the decimals of a fraction.
std::pair<std::size_t, std::size_t> padding_of(const std::string& label) {
  const std::size_t first = label.find_first_not_of("+-");
  std::size_t zeros = 0;
  while (label[first + zeros] == '0' && is_digit(label[first + zeros + 1])) ++zeros;
  return {zeros, is_fraction(label) ? label.size() - label.find('.') : 0};
}

/// Programs write a truth value as `True`, `TRUE`, `true` or `1`, so parts from several would give four classes.
void refuse_mixed_truths(const std::vector<std::string>& classes, const std::string& file) {
  const auto truth = [](const std::string& name) {
    return name == "0" || name == "1" ? parse_number(name) : parse_truth(name);
  };
  if (!std::ranges::all_of(classes, [&](const std::string& name) { return truth(name).has_value(); })) return;
  for (auto label = classes.begin(); label != classes.end(); ++label) {
    const auto twin = std::ranges::find(classes.begin(), label, truth(*label), truth);
    if (twin == label) continue;
    fail(file, ": the labels ", excerpt(*twin), " and ", excerpt(*label), " are one truth value; spell them alike");
  }
}

constexpr Index most_unknown_labels = 10;

void keep_if_early(std::set<std::string, ClassOrder>& first, const std::string& name) {
  first.insert(name);
  if (std::ssize(first) > most_unknown_labels) first.erase(std::prev(first.end()));
}

std::string label_lines(const std::vector<std::string>& labels) {
  std::string lines;
  for (const std::string& label : labels) lines.append(label) += '\n';
  return lines;
}

std::vector<std::string> labels_in(std::string_view lines) {
  std::vector<std::string> labels;
  for (; !lines.empty(); lines.remove_prefix(lines.find('\n') + 1))
    labels.emplace_back(lines.substr(0, lines.find('\n')));
  return labels;
}

/// Collective. The first `most` distinct labels of all ranks, in ClassOrder. A rank gives no more than that.
std::vector<std::string> labels_of_all(const Level& level, const std::set<std::string, ClassOrder>& own, Index most) {
  const auto join = [most](std::string_view lower, std::string_view higher) {
    std::vector<std::string> both;
    std::ranges::set_union(labels_in(lower), labels_in(higher), std::back_inserter(both), ClassOrder{});
    both.resize(std::min(std::ssize(both), most));
    return label_lines(both);
  };
  return labels_in(scan_bytes(level, label_lines({own.begin(), own.end()}), join).all);
}

}  // namespace

bool ClassOrder::operator()(const std::string& a, const std::string& b) const {
  const auto key = [](const std::string& name) {
    const auto number = parse_number(name);
    return std::tuple<bool, double, const std::string&>{!number, number.value_or(0), name};
  };
  return key(a) < key(b);
}

ClassLabels::ClassLabels(Index rows, int threads, const std::vector<std::string>& given, bool keeps_unknown)
    : classes_(given), are_given_(!given.empty()), keeps_unknown_(keeps_unknown), ids_(rows), spellings_(threads) {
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
  ids_[position] = id_of(label, column);
  if (std::ssize(known) < most_classes) known.emplace(label, ids_[position]);
}

ClassLabels::Id ClassLabels::id_of(const std::string& label, Index column) {
  const std::string name = class_name(label);
  const std::lock_guard lock{mutex_};
  if (!names_.contains(name) && are_given_) {
    if (const std::string lower = folded(name); parse_truth(lower)) {
      const auto same = std::ranges::find(classes_, lower, folded);
      if (same != classes_.end()) return static_cast<Id>(same - classes_.begin());
    }
    if (!keeps_unknown_) {
      throw CellError{column, text("the label ", excerpt(name), " is none of the ", classes_.size(),
                                   " known classes; correct it, or train on data that has this class")};
    }
    keep_if_early(first_unknown_, name);
    return unknown_id;
  }
  // Too many classes are reported only by `agree`, so that the first error does not depend on the rank count.
  if (std::ssize(names_) > most_classes) return 0;
  note_padding(label);
  return names_.emplace(name, static_cast<Id>(names_.size())).first->second;
}

void ClassLabels::note_padding(const std::string& label) {
  const double number = parse_number(label).value_or(exact_limit);
  if (std::abs(number) >= exact_limit || label.find_first_of("eE") != std::string::npos) return;
  const auto has_less = [](const std::string& a, const std::string& b) {
    return std::pair{padding_of(a), a} < std::pair{padding_of(b), b};
  };
  Paddings& seen = paddings_.emplace(number, Paddings{label, label}).first->second;
  seen = {std::min(seen.least, label, has_less), std::max(seen.most, label, has_less)};
}

/// As versions or codes, `1.1` and `1.10` differ, and so do `1` and `01`.
void ClassLabels::refuse_twin_spellings(const Level& level, const std::string& file) {
  std::set<std::string, ClassOrder> own;
  for (const auto& [value, seen] : paddings_) own.insert({seen.least, seen.most});
  for (const std::string& label : labels_of_all(level, own, std::numeric_limits<Index>::max())) note_padding(label);
  for (const auto& [value, seen] : paddings_) {
    if (padding_of(seen.least) == padding_of(seen.most)) continue;
    fail(file, ": the labels ", excerpt(seen.least), " and ", excerpt(seen.most), " are equal as numbers; ",
         "spell them alike if they are one class, or put a letter before each if they are two");
  }
}

const std::vector<std::string>& ClassLabels::agree(const Level& level, const std::string& file) {
  if (!are_given_) {
    std::set<std::string, ClassOrder> own;
    for (const auto& [name, id] : names_) own.insert(name);
    classes_ = labels_of_all(level, own, most_classes + 1);
    if (std::ssize(classes_) > most_classes) {
      fail(file, ": the target has more than ", most_classes, " distinct values, too many for classes; ",
           "choose another column with --target, or fit a continuous one with linreg and without --one-hot");
    }
    refuse_mixed_truths(classes_, file);
  }
  refuse_twin_spellings(level, file);
  class_of_id_.resize(names_.size());
  for (const auto& [name, id] : names_) {
    class_of_id_[id] = are_given_ ? id : std::ranges::lower_bound(classes_, name, ClassOrder{}) - classes_.begin();
  }
  return classes_;
}

void ClassLabels::refuse_continuous(const Level& level, const std::string& file) const {
  const auto is_numeric = [](const std::string& name) { return parse_number(name).has_value(); };
  const auto fraction = std::ranges::find_if(classes_, is_fraction);
  if (fraction == classes_.end() || !std::ranges::all_of(classes_, is_numeric)) return;
  std::string mine(classes_.size(), '\0');  // the rows of each class, counted up to 2
  for (const Id id : ids_) mine[class_of_id_[id]] = mine[class_of_id_[id]] == 0 ? 1 : 2;
  const auto join = [](std::string_view lower, std::string_view higher) {
    std::string both{lower};
    for (std::size_t i = 0; i < both.size(); ++i) both[i] = static_cast<char>(std::min(both[i] + higher[i], 2));
    return both;
  };
  const Index single = std::ranges::count(scan_bytes(level, std::move(mine), join).all, 1);
  if (2 * single <= std::ssize(classes_)) return;
  fail(file, ": the target looks continuous: it has fractions such as ", *fraction, ", and ", single, " of its ",
       classes_.size(), " values occur once; fit it with linreg, choose another column with --target, ",
       "or give --as-classes if each value is a class");
}

UnknownLabels ClassLabels::unknown(const Level& level) const {
  return {level.meet({.records = std::ranges::count(ids_, unknown_id)}).records,
          labels_of_all(level, first_unknown_, most_unknown_labels)};
}

}  // namespace metamr::detail
