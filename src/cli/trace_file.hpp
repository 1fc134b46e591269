#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "metamr/core/level.hpp"

// A timeline of all ranks, in Chrome's trace format.

namespace metamr::cli {

inline constexpr std::string_view trace_start = "{\"traceEvents\":[\n";

/// Collective. Runs `work`, and then writes its timeline, unless the path is empty.
void with_trace(const Level& level, const std::string& path, const std::function<void()>& work);

}  // namespace metamr::cli
