#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/scratch.hpp"
#include "metamr/data/load.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace test {

using Numbers = std::vector<double>;
using Names = std::vector<std::string>;
using Roles = std::vector<metamr::Index>;

/// Collective. A path in a folder that all ranks share.
std::string shared_path(const std::string& name);

/// Collective. Rank 0 writes the file.
std::string shared_file(const std::string& name, const std::string& content);

std::string gzipped(const std::string& content);

/// The rows of all ranks, in rank order.
struct Whole {
  metamr::Index columns = 0;
  Numbers x{};
  Numbers y{};
  Numbers weights{};
  metamr::Schema schema{};
};

/// Collective. Loads a file with this content, and checks that each rank has its even share of the rows.
template <class T = double>
Whole loaded(const std::string& content, const metamr::LoadOptions& options = {});

/// Collective. The cause of the RankError that `work` throws, which must be the same on all ranks.
/// The shared folder is left out of it.
std::string cause_of(const std::function<void()>& work);

/// Collective. Why a file called `input` with this content is refused.
/// It checks that one rank with one thread gives the same message.
template <class T = double>
std::string refusal(const std::string& content, const metamr::LoadOptions& options = {});

}  // namespace test
