#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr {
namespace detail {

/// The shortest text that reads back as this number.
std::string exact_text(double number);

/// A '#' and 16 hexadecimal digits, the same on any machine.
std::string digest_of(std::string_view text);

}  // namespace detail

/// One of a job's options, as text that is the same on any machine: a number, a bool, text, an enumerator or a list.
/// The last two are only told apart, not shown.
struct Setting {
  template <class Value>
  Setting(std::string option, const Value& value) : name(std::move(option)), text(text_of(value)) {}

  /// The same setting, which a checkpoint that was saved without it is taken to have at `value`.
  template <class Value>
  Setting if_absent(const Value& value) const {
    Setting setting = *this;
    setting.text_if_absent = text_of(value);
    return setting;
  }

  std::string name;
  std::string text;
  std::string text_if_absent = "unset";

 private:
  template <class Value>
  static std::string text_of(const Value& value) {
    if constexpr (std::is_convertible_v<const Value&, std::string_view>) {
      return std::string{std::string_view{value}};
    } else if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_enum_v<Value>) {
      return detail::text('#', static_cast<std::int64_t>(value));
    } else if constexpr (std::is_integral_v<Value>) {
      return std::to_string(value);
    } else if constexpr (std::is_floating_point_v<Value>) {
      return detail::exact_text(value);
    } else {
      std::string all;
      for (const auto& element : value) all += text_of(element) + ',';
      return detail::digest_of(all);
    }
  }
};

/// Collective. Throws unless all ranks have the same settings, without which each would fit a model of its own.
void check_agreement(const Level& level, const std::vector<Setting>& settings);

}  // namespace metamr
