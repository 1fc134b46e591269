#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "metamr/core/config.hpp"

// Runs of bytes, each with a number, one after another in a string.

namespace metamr::detail {

using FrameHead = std::array<Index, 2>;

/// `fill(frames)` appends the bytes.
template <class Fill>
void append_frame(std::string& frames, Index number, const Fill& fill) {
  const std::size_t start = frames.size();
  frames.append(sizeof(FrameHead), '\0');
  fill(frames);
  const FrameHead head{number, static_cast<Index>(frames.size() - start - sizeof head)};
  std::memcpy(frames.data() + start, &head, sizeof head);
}

/// Calls `use(number, bytes)` for each.
template <class Use>
void for_each_frame(std::string_view frames, const Use& use) {
  for (FrameHead head{}; !frames.empty(); frames.remove_prefix(sizeof head + head[1])) {
    std::memcpy(&head, frames.data(), sizeof head);
    use(head[0], frames.substr(sizeof head, head[1]));
  }
}

}  // namespace metamr::detail
