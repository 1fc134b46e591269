// The last rank never comes to a round, of the kind that the argument names. Rank 1 only follows rank 0's verdict, so
// it prints the error once it has unwound its level and its MpiEnvironment.

#include <chrono>
#include <iostream>
#include <string_view>
#include <thread>

#include "metamr/core/triggered_allreduce.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/mpi/environment.hpp"
#include "metamr/mpi/ranks.hpp"

int main(int argc, char** argv) {
  const auto sleep = [] { std::this_thread::sleep_for(std::chrono::seconds{60}); };
  int rank = 0;
  try {
    const metamr::MpiEnvironment mpi;
    const metamr::Ranks cluster{
        MPI_COMM_WORLD, metamr::choose_leaf({.device = metamr::Device::cpu}), {.stall = {.limit_seconds = 1}}};
    rank = cluster.rank();
    const bool is_last = rank == cluster.ranks() - 1;
    cluster.together([&] {
      if (argc > 1 && std::string_view{argv[1]} == "async") {
        metamr::TriggeredAllreduce<float> rounds{cluster, 1, {.max_delay = 2}};
        if (is_last) sleep();
        for (const float one = 1;;) {
          rounds.contribute({&one, 1});
          while (!rounds.next()->turnout.has_own) continue;
        }
      }
      if (is_last) sleep();
    });
  } catch (const std::exception& error) {
    rank == 1 ? void(std::cerr << error.what() << '\n') : sleep();
  }
  return 1;
}
