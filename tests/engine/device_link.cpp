#include "metamr/core/buffer.hpp"
#include "mpi/nccl.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"

using namespace metamr;
using detail::nobody;
using test::cluster;

TEST_CASE("a rank that fails within NCCL's steps frees those that wait for it", "[.nccl]") {
  const auto open = [] {
    return detail::open_nccl(cluster(), detail::Communicator::members_of(MPI_COMM_WORLD, true), 60);
  };
  const int last = cluster().ranks() - 1;
  Buffer<std::byte> inbox{cluster(), 1000};
  const auto link = open();
  const auto wait_for_last = [&] {
    if (link->rank() == last) throw Error{"in its steps"};
    link->queue_transfer(nobody, {}, last, inbox.view());
  };
  CHECK_THROWS_WITH(link->run(wait_for_last), test::contains("in its steps"));
  CHECK_THROWS_WITH(link->throw_if_failed(), test::contains("closed since") && test::contains("in its steps"));
  CHECK_NOTHROW(cluster().fence());
  CHECK_NOTHROW(open()->throw_if_failed());
}
