#pragma once

#include <cstdint>
#include <string>

#include "cli/options.hpp"

namespace metamr::cli {

struct CommandLine {
  enum class Outcome : std::uint8_t { run, show, wrong };

  Outcome outcome = Outcome::run;
  std::string text{};  ///< the help or version to show, or what is wrong
  Command command{};
  WhereOptions where{};
  std::string signature{};  ///< the options that must be alike on all ranks
};

/// Local. It prints nothing.
CommandLine parse_command_line(int argc, const char* const* argv, int ranks);

}  // namespace metamr::cli
