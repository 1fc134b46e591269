#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "metamr/core/level.hpp"

namespace test {

/// A new leaf of the kind that METAMR_TEST_LEVEL names: cpu (the default), cuda, or mixed for a GPU on odd ranks only.
metamr::Level leaf();

/// All ranks over `leaf()`, made once. A test that fails on one rank must use CHECK, so that the ranks stay in step.
const metamr::Level& cluster();

/// A file among the public data sets, which are kept in METAMR_TEST_DATA or in `shared/data` beside the checkout.
/// Without it, it warns and gives nothing.
std::optional<std::filesystem::path> public_data(const std::string& name);

}  // namespace test
