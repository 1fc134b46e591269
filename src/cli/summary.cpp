#include "cli/summary.hpp"

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "cli/console.hpp"

namespace metamr::cli {

using Json = nlohmann::ordered_json;

struct Summary::Content {
  Json object = Json::object();
  std::vector<std::pair<std::string, std::string>> lines;

  Json& at(const std::string& key) { return object[Json::json_pointer{"/" + key}]; }
};

Summary::Summary() : content_(std::make_unique<Content>()) {}
Summary::~Summary() = default;

template <class T>
void Summary::set(const std::string& key, const T& value) {
  content_->at(key) = value;
}

template void Summary::set(const std::string&, const bool&);
template void Summary::set(const std::string&, const Index&);
template void Summary::set(const std::string&, const double&);
template void Summary::set(const std::string&, const std::string&);
template void Summary::set(const std::string&, const std::vector<Index>&);
template void Summary::set(const std::string&, const std::vector<double>&);
template void Summary::set(const std::string&, const std::vector<std::string>&);

void Summary::set_null(const std::string& key) { content_->at(key) = nullptr; }

void Summary::set_rows(const std::string& key, const std::vector<double>& values, Index columns) {
  Json& rows = content_->at(key) = Json::array();
  for (auto row = values.begin(); row != values.end(); row += columns) {
    rows.push_back(std::vector<double>(row, row + columns));
  }
}

void Summary::say(const std::string& label, const std::string& text) { content_->lines.emplace_back(label, text); }

void Summary::show(std::string key, double value, int digits) {
  set(key, value);
  std::replace(key.begin(), key.end(), '_', ' ');
  say(key, rounded(value, digits));
}

void Summary::print(const Level& level, bool as_json) const {
  if (as_json) return cli::print(level, content_->object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  std::size_t width = 0;
  for (const auto& [label, text] : content_->lines) width = std::max(width, label.size());
  std::ostringstream lines;
  for (const auto& [label, text] : content_->lines) lines << std::left << std::setw(width + 2) << label << text << '\n';
  cli::print(level, lines.str());
}

std::string rounded(double value, int digits) { return detail::text(std::setprecision(digits), value); }

std::string listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : std::span{names}.first(std::min<std::size_t>(names.size(), most_shown))) {
    list += (list.empty() ? "" : ", ") + name;
  }
  return std::ssize(names) > most_shown ? detail::text(list, ", ... (", names.size(), " in all)") : list;
}

}  // namespace metamr::cli
