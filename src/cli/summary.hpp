#pragma once

#include <memory>
#include <string>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr::cli {

/// A command's result, both as one JSON object and as lines for a person. Each keeps the order of its entries.
class Summary {
 public:
  Summary();
  Summary(const Summary&) = delete;
  Summary& operator=(const Summary&) = delete;
  ~Summary();

  /// T is bool, Index, double, std::string, or a vector of any of the last three.
  /// In `key`, slashes lead into lists and objects, as in "each_rank/0/host". What is not finite becomes null.
  template <class T>
  void set(const std::string& key, const T& value);
  void set_null(const std::string& key);

  /// A list of the rows of a row-major matrix.
  void set_rows(const std::string& key, const std::vector<double>& values, Index columns);

  void say(const std::string& label, const std::string& text);

  /// Sets a number, and says it to so many digits, with spaces for the key's underscores.
  void show(std::string key, double value, int digits = 6);

  /// Local; only rank 0 prints.
  void print(const Level& level, bool as_json) const;

 private:
  struct Content;

  std::unique_ptr<Content> content_;
};

/// To a count of significant digits.
std::string rounded(double value, int digits = 6);

/// The longest list that a person is shown.
inline constexpr Index most_shown = 20;

/// With commas, and cut short if it is longer.
std::string listed(const std::vector<std::string>& names);

}  // namespace metamr::cli
