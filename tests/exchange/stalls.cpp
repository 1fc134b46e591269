#include <chrono>
#include <thread>

#include "metamr/core/collectives.hpp"
#include "metamr/mpi/ranks.hpp"
#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {
namespace {

using namespace metamr;

TEST_CASE("a long wait is reported once, with the late ranks, and then ends as usual", "[.][stalls]") {
  std::string reports;
  const auto note = [&](const Stall& stall) {
    reports += stall.description().substr(0, stall.description().find(" been")) + (stall.is_fatal ? "!" : ".");
  };
  const Ranks ranks{MPI_COMM_WORLD, leaf(), {.stall = {.report = note, .notice_seconds = 0.5}}};
  if (ranks.rank() == 0 || ranks.rank() == 3) std::this_thread::sleep_for(std::chrono::seconds{3});
  CHECK(ranks.meet({.records = 1}).records == ranks.ranks());
  std::string all;
  for (const std::string& of_rank : all_gather(ranks, reports)) all += of_rank;
  CHECK(all == "ranks 0, 3 have.");
}

TEST_CASE("a stall names runs of ranks, and its options are checked", "[cpu]") {
  CHECK(Stall{{4}, 60.2}.description() == "rank 4 has been awaited for 60 s");
  CHECK(Stall{{0, 2, 3, 4, 9}, 0.5}.description() == "ranks 0, 2-4, 9 have been awaited for 0.5 s");
  CHECK_THROWS_WITH((Ranks{MPI_COMM_WORLD, leaf(), {.stall = {.limit_seconds = 0}}}), contains("above 0"));
  if (cluster().ranks() == 1) return;
  CHECK_THROWS_WITH((Ranks{MPI_COMM_WORLD, leaf(), {.stall = {.limit_seconds = 100.0 + cluster().rank()}}}),
                    contains("the ranks differ"));
}

}  // namespace
}  // namespace test
