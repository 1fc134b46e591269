#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"

namespace metamr::detail {

/// One of a job's options, as a hash.
struct Setting {
  template <class Value>
  Setting(const char* option, const Value& value) : name(option) {
    if constexpr (requires { value.begin(); }) {
      for (const auto element : value) hash = random_bits(hash, Setting{option, element}.hash);
    } else if constexpr (std::is_floating_point_v<Value>) {
      hash = std::bit_cast<std::uint64_t>(double{value});
    } else {
      hash = std::hash<Value>{}(value);
    }
  }

  const char* name;
  std::uint64_t hash = 0;
};

/// Collective. Throws unless all ranks have the same settings, without which each would fit a model of its own.
inline void check_agreement(const Level& level, const std::vector<Setting>& settings) {
  std::vector<std::uint64_t> first;
  first.reserve(settings.size());
  for (const Setting& setting : settings) first.push_back(setting.hash);
  level.together([&] {
    broadcast(level, first);
    for (std::size_t i = 0; i < settings.size(); ++i) {
      if (i >= first.size() || settings[i].hash != first[i]) fail("'", settings[i].name, "' differs from rank 0's");
    }
  });
}

}  // namespace metamr::detail
