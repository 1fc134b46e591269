#include <algorithm>
#include <stdexcept>

#include "exchange/scan.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/mpi/ranks.hpp"
#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {
namespace {

using namespace metamr;

/// What one rank has for another: nothing, a few bytes, about as many as are relayed, or many more.
std::string letter(std::uint64_t seed, int from, int to) {
  const std::uint64_t bits = random_bits(seed, 1000 * from + to);
  const std::array<std::size_t, 4> sizes{0, 20, 4060 + bits / 4 % 40, 50000};
  std::string bytes = detail::text(from, '>', to);
  bytes.resize(sizes.at(bits % 4), static_cast<char>(bits >> 8U));
  return bytes;
}

TEST_CASE("messages of all sizes reach their ranks", "[cpu][messages]") {
  const int rank = cluster().rank();
  for (std::uint64_t seed = 0; seed < 8 && cluster().ranks() > 1; ++seed) {
    std::vector<detail::Message> out;
    std::vector<std::string> expected;
    for (int other = 0; other < cluster().ranks(); ++other) {
      if (!letter(seed, rank, other).empty()) out.push_back({other, letter(seed, rank, other)});
      if (!letter(seed, other, rank).empty()) expected.push_back(letter(seed, other, rank));
    }
    std::vector<std::string> arrived;
    for (const detail::Message& message : detail::exchange_of(cluster())->deliver(out))
      arrived.push_back(message.bytes);
    CHECK(std::ranges::is_permutation(arrived, expected));
  }
}

TEST_CASE("a scan and a gather keep rank order, in nested groups too", "[cpu][messages]") {
  const int rank = cluster().rank();
  const auto nest = [&](int size, const Level& inner) -> Level {
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank / size, 0, &group);
    Ranks made{group, inner};
    MPI_Comm_free(&group);
    return made;
  };
  const auto concatenate = [](std::string_view a, std::string_view b) { return std::string{a}.append(b); };
  const Level threes = nest(3, cluster().local());
  for (const Level& level : {cluster(), nest(1000, threes), nest(1000, nest(6, threes))}) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      detail::Scanned<std::string> expected;
      for (int other = 0; other < level.ranks(); ++other) {
        if (other == rank) expected.before = expected.all;
        expected.all += letter(seed, other, 0);
      }
      const auto found = detail::scan_bytes(level, letter(seed, rank, 0), concatenate);
      CHECK((found.before == expected.before && found.all == expected.all));
      std::string gathered;
      gather_in_order(level, letter(seed, rank, 0), [&](std::string_view piece) { gathered += piece; });
      CHECK((gathered == (rank == 0 ? expected.all : "")));
    }
    const Placement place = place_in_order(level, rank + 1);
    CHECK(place.first == rank * (rank + 1) / 2);
    CHECK(place.total == level.ranks() * (level.ranks() + 1) / 2);
  }
}

TEST_CASE("a rank sends its gathered bytes once, and hears if they cannot be written", "[cpu][messages]") {
  const std::string mine(std::size_t{5} << 19U, 'x');
  const Index before = cluster().traffic().bytes_sent;
  Index written = 0;
  gather_in_order(cluster(), mine, [&](std::string_view piece) { written += std::ssize(piece); });
  CHECK(written == (cluster().rank() == 0 ? cluster().ranks() * std::ssize(mine) : 0));
  CHECK(cluster().traffic().bytes_sent - before < std::ssize(mine) + 2000);
  const auto refuse = [](std::string_view /*piece*/) { throw std::runtime_error{"the disk is full"}; };
  CHECK_THROWS_WITH(gather_in_order(cluster(), mine, refuse), "rank 0: the disk is full");
}

}  // namespace
}  // namespace test
