#include "metamr/mpi/survivors.hpp"

#include <cstdint>
#include <exception>
#include <numeric>

#include "core/held_loops.hpp"
#include "mpi/communicator.hpp"

namespace metamr {
namespace {

using detail::RevocationGroup;

int size_of(MPI_Comm communicator) {
  int size = 0;
  MPI_Comm_size(communicator, &size);
  return size;
}

/// The ranks of `all` that `some` lacks.
std::vector<int> missing_from(MPI_Comm some, MPI_Comm all) {
  std::vector<int> ranks(size_of(all));
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> places(ranks.size());
  MPI_Group whole = MPI_GROUP_NULL;
  MPI_Group part = MPI_GROUP_NULL;
  MPI_Comm_group(all, &whole);
  MPI_Comm_group(some, &part);
  MPI_Group_translate_ranks(whole, size_of(all), ranks.data(), part, places.data());
  MPI_Group_free(&whole);
  MPI_Group_free(&part);
  std::erase_if(ranks, [&](int rank) { return places[rank] != MPI_UNDEFINED; });
  return ranks;
}

/// Collective. The latest version that all hold.
Index common_version(MPI_Comm ranks, const detail::HeldLoops& held) {
  const std::int64_t own = held.version();
  std::int64_t least = 0;
  detail::check_mpi(MPI_Allreduce(&own, &least, 1, MPI_INT64_T, MPI_MIN, ranks), "MPI_Allreduce");
  return least;
}

}  // namespace

void outlive_lost_ranks(MPI_Comm communicator, const std::function<void(const Survivors&)>& work) {
  if (!detail::mpi_is_running()) detail::fail("MPI is not running: make a metamr::MpiEnvironment, or call MPI_Init");
  if (communicator == MPI_COMM_NULL) detail::fail("outlive_lost_ranks needs a communicator, not MPI_COMM_NULL");
  if (!mpi_survives_lost_ranks() || size_of(communicator) == 1 || RevocationGroup::current())
    return work({communicator});

  detail::HeldLoops held;
  for (auto group = std::make_shared<RevocationGroup>(communicator);;) {
    MPI_Comm ranks = group->ranks();
    std::exception_ptr failure;
    RevocationGroup::set_current(group);
    try {
      held.begin(size_of(ranks), common_version(ranks, held));
      work({ranks, missing_from(ranks, communicator), held.latest_rounds()});
    } catch (...) {
      failure = std::current_exception();
    }
    RevocationGroup::set_current(nullptr);

    if (detail::mpi_is_running()) {  // after a fatal stall, the ranks would never meet
      group->is_intact();            // the work may have found a death by MPI calls of its own
      // Shrinking gives all survivors the same ranks, whichever of them have noticed a death.
      auto next = std::make_shared<RevocationGroup>(ranks);
      if (size_of(next->ranks()) < size_of(ranks)) {
        group = std::move(next);
        continue;
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
}

bool rank_was_lost() {
  const auto group = RevocationGroup::current();
  return group && group->is_revoked();
}

}  // namespace metamr
