#include "metamr/mpi/ranks.hpp"

#include <stdexcept>
#include <string>

#include "support/affine.hpp"
#include "support/typed_level.hpp"

using namespace metamr;
using test::is_last_rank;
using test::level;

namespace {

/// 24 bytes, so that cuts at round offsets would split a cell.
struct Counted {
  test::Affine f;
  Index count;
};

struct ComposeCounted {
  using value_type = Counted;
  static constexpr Traits traits{};

  METAMR_HD Counted identity() const { return {{1, 0}, 0}; }
  METAMR_HD Counted operator()(Counted a, Counted b) const { return {test::Compose{}(a.f, b.f), a.count + b.count}; }
};

/// Whether a table of two parts, whose cells differ by rank, comes back joined in rank order.
bool exchanges_in_order(const test::TypedLevel& on, Index width) {
  const auto cell = [&](Index rank, Index j) { return Counted{test::AffineOfIndex{}(rank * width + j), j}; };
  std::vector<float> floats(width);
  std::vector<Counted> maps(width);
  for (Index j = 0; j < width; ++j) {
    floats[j] = static_cast<float>(j % 1000 + on.rank());
    maps[j] = cell(on.rank(), j);
  }
  Accumulator total{on, Several{VectorSum<float>{width}, Vector<ComposeCounted>{width}}};
  on.backend().copy(total.totals().matrix(part<0>).data(), floats.data(), width * Index{sizeof(float)});
  on.backend().copy(total.totals().matrix(part<1>).data(), maps.data(), width * Index{sizeof(Counted)});
  bool right = total.all_reduce({.records = 2}).records == Index{2} * on.ranks();
  const auto result = total.result();
  for (Index j = 0; j < width; ++j) {
    Counted expected = ComposeCounted{}.identity();
    for (Index rank = 0; rank < on.ranks(); ++rank) expected = ComposeCounted{}(expected, cell(rank, j));
    const Index sum = j % 1000 * on.ranks() + on.ranks() * (on.ranks() - 1) / 2;
    right = right && result[part<1>][j].f == expected.f && result[part<1>][j].count == expected.count &&
            result[part<0>][j] == static_cast<float>(sum);
  }
  return right;
}

class Split {
 public:
  explicit Split(int colour) { MPI_Comm_split(MPI_COMM_WORLD, colour, 0, &handle_); }
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;
  ~Split() { MPI_Comm_free(&handle_); }

  MPI_Comm get() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

int last_rank() { return level().ranks() - 1; }
std::string from_last(const std::string& cause) { return "rank " + std::to_string(last_rank()) + ": " + cause; }

}  // namespace

TEST_CASE("tables of any size join in rank order, on every path") {
  std::vector<DevicePath> paths{DevicePath::automatic, DevicePath::staged};
  if (mpi_takes_device_buffers()) paths.push_back(DevicePath::direct);
  for (const DevicePath path : paths) {
    const Ranks ranks{MPI_COMM_WORLD, level().local(), {.device_path = path}};
    for (const Index width : {0, 1, 3, 584, 585, 5001, 200003}) {
      CAPTURE(ranks.describe_exchange(), width);
      CHECK(exchanges_in_order(ranks, width));
    }
  }
}

TEST_CASE("NCCL carries the tables of all ranks and of a grid's groups, also after a failure", "[.nccl]") {
  const Ranks ranks{MPI_COMM_WORLD, level().local(), {.device_path = DevicePath::nccl}};
  CHECK_THAT(ranks.describe_exchange(), test::contains("NCCL 2."));
  const Index sent_before = ranks.traffic().bytes_sent;
  for (const Index width : {0, 1, 3, 585, 5001, 200003}) CHECK(exchanges_in_order(ranks, width));
  CHECK(ranks.traffic().bytes_sent - sent_before > 200003 * Index{sizeof(Counted)});

  const auto fail_last = [&] {
    if (is_last_rank()) throw Error{"before its table"};
    exchanges_in_order(ranks, 5001);
  };
  CHECK_THROWS_WITH(ranks.together(fail_last), from_last("before its table"));

  // The group leaves rank 0 out, so its ranks' numbers are not NCCL's.
  const auto others = detail::exchange_of(ranks)->split(ranks.rank() == 0 ? 0 : 1);
  CHECK(exchanges_in_order(test::TypedLevel{detail::make_level(detail::shared_runtime(ranks), others)}, 5001));

  const Ranks nested{MPI_COMM_WORLD, Ranks{MPI_COMM_SELF, level().local()}, {.device_path = DevicePath::nccl}};
  CHECK_THAT(nested.describe_exchange(), test::contains("no NCCL (it serves only Ranks over a leaf)"));
  CHECK(exchanges_in_order(nested, 5001));
}

TEST_CASE("ranks that each have a GPU take NCCL unasked", "[.nccl_unasked]") {
  CHECK_THAT(level().describe_exchange(), test::contains("NCCL 2.") && test::contains("a GPU of its own"));
  for (const Index width : {0, 1, 584, 585, 5001, 200003}) CHECK(exchanges_in_order(level(), width));
}

TEST_CASE("NCCL's refusal leaves MPI to serve, unless NCCL was asked for", "[.nccl_refused]") {
  CHECK_THAT(level().describe_exchange(), test::contains("; no NCCL (rank ") && test::contains("NCCL failed"));
  CHECK_THROWS_WITH((Ranks{MPI_COMM_WORLD, level().local(), {.device_path = DevicePath::nccl}}),
                    test::contains("NCCL failed"));
  for (const Index width : {1, 5001, 200003}) CHECK(exchanges_in_order(level(), width));
}

TEST_CASE("a table is joined right where an earlier one has been freed") {
  for (const Index width : {200003, 199999, 200001}) {
    CHECK(exchanges_in_order(level(), width));
    level().backend().trim_scratch();
  }
}

TEST_CASE("ranks nest, in groups of unequal size") {
  const int rank = level().rank();
  const Ranks pairs{Split{rank / 2}.get(), level().local()};
  const Ranks over_all{MPI_COMM_WORLD, pairs};
  const Ranks over_columns{Split{rank % 2}.get(), pairs};
  const Ranks three_deep{MPI_COMM_WORLD, Ranks{Split{rank / 4}.get(), pairs}};
  for (const test::TypedLevel& nested : std::vector<test::TypedLevel>{over_all, over_columns, three_deep}) {
    CHECK(nested.rank() == rank);
    CHECK(nested.ranks() == level().ranks());
    CHECK(exchanges_in_order(nested, 3));
    CHECK(exchanges_in_order(nested, 20001));
    const auto fail_last = [] {
      if (is_last_rank()) throw Error{"deep down"};
    };
    CHECK_THROWS_WITH(nested.together(fail_last), from_last("deep down"));
  }
}

TEST_CASE("a failure crosses nested levels, whichever of them each rank is using") {
  const Ranks pairs{Split{level().rank() / 2}.get(), level().local()};
  const Ranks fours{Split{level().rank() / 4}.get(), pairs};
  const Ranks all{MPI_COMM_WORLD, fours};
  const std::vector<test::TypedLevel> levels{pairs, fours, all};
  for (int culprit = 0; culprit < level().ranks(); ++culprit) {
    for (const test::TypedLevel& thrown_in : levels) {
      for (const test::TypedLevel& others_in : levels) {
        const auto work = [&] {
          if (level().rank() == culprit) thrown_in.together([] { throw Error{"here"}; });
          exchanges_in_order(others_in, 3);
        };
        CHECK_THROWS_WITH(all.together(work), "rank " + std::to_string(culprit) + ": here");
      }
    }
  }
  CHECK(exchanges_in_order(all, 3));
}

TEST_CASE("a rank that drops an outer level fails its neighbours on the inner one, which stays usable") {
  const Ranks inner{MPI_COMM_WORLD, level().local()};
  {
    const Ranks outer{MPI_COMM_WORLD, inner};
    if (!is_last_rank()) CHECK_THROWS_WITH(inner.meet(), test::contains(from_last("it has dropped")));
  }
  CHECK(exchanges_in_order(inner, 3));
}

TEST_CASE("a rank that runs out of memory fails all") {
  const auto allocate = [] {
    const Buffer<double> buffer{level(), is_last_rank() ? Index{1} << 50 : 1, Allocation::uninitialised};
    return exchanges_in_order(level(), 100000);
  };
  CHECK_THROWS_WITH(level().together(allocate), test::contains(from_last("out of")));
  CHECK(exchanges_in_order(level(), 3));
}

TEST_CASE("of several failures, all ranks get the lowest rank's") {
  try {
    level().together([] {
      if (level().rank() >= level().ranks() / 2) throw std::runtime_error{std::to_string(level().rank())};
    });
    FAIL_CHECK("nothing was thrown");
  } catch (const RankError& error) {
    CHECK(error.rank() == level().ranks() / 2);
    CHECK(error.cause() == std::to_string(level().ranks() / 2));
  }
}

TEST_CASE("ranks that differ in the accumulator's shape all fail") {
  if (level().ranks() == 1) return;
  for (const Shape odd : {Shape{3, 2}, Shape{2, 4}, Shape{2, 1000000}}) {
    Accumulator total{level(), is_last_rank() ? KeyedSum<float>{odd.keys, odd.width} : KeyedSum<float>{2, 3}};
    const std::string shape = std::to_string(odd.keys) + " x " + std::to_string(odd.width);
    CHECK_THROWS_WITH(total.all_reduce(), test::contains(from_last("the ranks disagree")) && test::contains(shape));
  }
}

TEST_CASE("ranks whose rows differ in their columns all fail") {
  if (level().ranks() == 1) return;
  const auto table = test::Table<float>::random(2, is_last_rank() ? 4 : 3);
  CHECK_THROWS_WITH(borrow(level(), table.arrays({0, 2})),
                    test::contains(from_last("this rank's rows have 4 features")));
}

TEST_CASE("a rank that leaves does not leave the others waiting") {
  const Ranks ranks{MPI_COMM_WORLD, level().local()};
  if (is_last_rank()) return;
  CHECK_THROWS_WITH(exchanges_in_order(ranks, 3), test::contains(from_last("it has dropped")));
  CHECK_THROWS_WITH(ranks.meet(), test::contains(from_last("it has dropped")));
}

TEST_CASE("host values are broadcast and gathered in rank order") {
  std::vector<Index> values(is_last_rank() ? 50000 : 0, 7);
  broadcast(level(), values, last_rank());
  CHECK(values == std::vector<Index>(50000, 7));

  const auto text_of = [](int rank) { return std::string(rank == 1 ? 5000000 : rank, static_cast<char>('a' + rank)); };
  std::string gathered;
  gather_in_order(level(), text_of(level().rank()), [&](std::string_view piece) { gathered += piece; });
  std::string expected;
  for (int rank = 0; level().rank() == 0 && rank < level().ranks(); ++rank) expected += text_of(rank);
  CHECK((gathered == expected));
  CHECK(all_gather(level(), std::to_string(level().rank())).back() == std::to_string(last_rank()));
}
