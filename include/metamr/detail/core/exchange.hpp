#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "metamr/core/config.hpp"
#include "metamr/core/error.hpp"
#include "metamr/core/exchange_options.hpp"
#include "metamr/core/traffic.hpp"
#include "metamr/detail/core/function_ref.hpp"
#include "metamr/detail/core/runtime.hpp"

namespace metamr::detail {

class StatusBoard;
class PackedSum;

/// Bytes of an accumulator that are an array of float or double sums.
struct FloatRun {
  Extent bytes;
  Index cell_bytes = 0;
};

/// A reduce with its types erased, as an exchange sees it: a run of bytes that it can cut and join.
class Joiner {
 public:
  struct Layout {
    Index bytes = 0;
    Shape shape;                  ///< of the first table, for messages
    std::uint64_t signature = 0;  ///< equal on ranks whose accumulators match
    bool elementwise = true;      ///< otherwise it is joined whole, and on the host
    bool additive = false;
  };

  virtual ~Joiner() = default;
  virtual Layout layout() const = 0;

  /// In order.
  virtual std::vector<FloatRun> float_runs() const { return {}; }

  /// The nearest cell boundary at or before byte `offset`.
  virtual Index cut(Index offset) const = 0;

  /// Joins the bytes `range` of two accumulators into `mine`, and may overwrite `theirs`.
  /// Both pointers are at the start of the range, in `space`.
  virtual void join(Space space, std::byte* mine, std::byte* theirs, bool theirs_first, Extent range) const = 0;
};

/// Host bytes for one rank.
struct Message {
  int to = 0;
  std::string bytes{};
};

/// The join of the lower ranks' values, and that of all ranks'.
template <class Value>
struct Scanned {
  Value before{};
  Value all{};
};

/// Gets the bytes of two adjacent runs of ranks, the lower first, and neither empty. It is associative, and must not
/// throw.
using JoinBytes = FunctionRef<std::string(std::string_view, std::string_view)>;
using ByteSink = FunctionRef<void(std::string_view)>;

/// What a group of ranks offers. Every call that communicates opens with the same kind of barrier,
/// so a failing rank can answer whichever call the others are in.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  /// Whether all ranks compute on the same kind of processor, and so round alike.
  virtual bool uniform() const = 0;

  /// How this rank's tables travel, for a person to read.
  virtual std::string description() const = 0;
  virtual Traffic traffic() const = 0;

  /// Adds what was spent on its behalf.
  virtual void account(const Traffic& more) = 0;

  /// Collective. Joins the ranks' tables in rank order and leaves the same bits on each.
  /// The table is in `space`; on a device, work queued before is waited for and the result is ready for work
  /// queued after. Throws RankError if a rank has failed or the layouts differ.
  /// By the master's route, rank 0 alone joins; any other is dense.
  virtual Header reduce_by(Route route, Header header, std::byte* table, Space space, const Joiner& joiner) = 0;

  Header all_reduce(Header header, std::byte* table, Space space, const Joiner& joiner) {
    return reduce_by(Route::dense, header, table, space, joiner);
  }

  /// Collective. The same for the packed blocks of a sum, in host memory.
  virtual void sum_packed(PackedSum& sum) = 0;

  /// Collective. The same ranks on a communicator that nobody else holds, for another thread to exchange host memory.
  /// Dropping it is local. Throws if MPI does not allow that thread.
  virtual std::shared_ptr<Exchange> duplicate() = 0;

  /// Collective. The ranks that give the same `group`, in their order. Their traffic counts here too, and dropping it
  /// is local. Throws for Ranks over other Ranks.
  virtual std::shared_ptr<Exchange> split(int group) = 0;

  /// Collective the first time. It lasts as long as the exchange.
  virtual StatusBoard& status_board() = 0;

  /// Collective. Sends each message to its rank, and returns those that were sent to this one, in no set order.
  virtual std::vector<Message> deliver(std::vector<Message> messages) = 0;

  /// Collective. Starts sending and receiving; other calls may be made meanwhile. What two ranks list for each other
  /// must match in order and size. Returns null if it is done already.
  virtual std::unique_ptr<Shipment> post(const std::vector<Freight<const std::byte>>& out,
                                         const std::vector<Freight<std::byte>>& in) = 0;

  /// Takes this rank's part in the others' current or next collective call, which throws the same RankError.
  /// An `origin` from an inner level keeps the blame with the rank that it names.
  [[noreturn]] virtual void fail(const std::string& cause, const RankError* origin) = 0;

  /// Collective. Joins the ranks' bytes in rank order, in log2(ranks) steps. No bytes are the join's identity.
  virtual Scanned<std::string> scan(std::string own, JoinBytes join) = 0;

  /// Collective. Hands all ranks' bytes to `sink` on rank 0, in rank order, a few MiB at a time at most. If that
  /// throws, the rest is dropped, and the exception comes out on rank 0 alone.
  virtual void gather(std::string_view own, ByteSink sink) = 0;

  /// Collective the first time, when it takes a trial. Bytes a second between two ranks, the same on all; infinite if
  /// they share memory.
  virtual double link_speed() = 0;

  /// Whether all its ranks have the error already, so that it must not go round again.
  bool has_shared(const RankError& error) const { return error.audience_ == this; }

 protected:
  RankError shared_error(int rank, const std::string& cause) const { return {rank, cause, this}; }
};

}  // namespace metamr::detail
