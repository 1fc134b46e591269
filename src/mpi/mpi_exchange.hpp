#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/joiners.hpp"
#include "exchange/status_board.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/level.hpp"
#include "metamr/detail/core/exchange.hpp"
#include "metamr/mpi/ranks.hpp"
#include "mpi/barrier.hpp"
#include "mpi/lasting_memory.hpp"
#include "mpi/nccl.hpp"

namespace metamr::detail {

/// The dense exchange over MPI: a barrier, which carries a small table itself, and then a bulk reduce for a large one.
class MpiExchange final : public Exchange {
 public:
  /// Over a leaf, or over the ranks of `inner`, which it keeps alive. `top` is its own tier, and `ranks` counts all.
  MpiExchange(const Level& inner, const Tier& top, int ranks);

  /// Collective. The ranks of `main` that give the same group, on communicators of their own.
  MpiExchange(const MpiExchange& main, int group);
  MpiExchange(const MpiExchange&) = delete;
  MpiExchange& operator=(const MpiExchange&) = delete;
  ~MpiExchange() override;

  /// What the ranks have agreed on.
  struct Settings {
    bool uniform = true;
    std::optional<Index> direct_bytes;  ///< device tables from this size on go straight to MPI
    std::string why_staged;             ///< if none do
    std::shared_ptr<DeviceLink> link;   ///< if there is one, it carries the device tables
    Index link_bytes = 0;               ///< from this size on
    std::string why_link;               ///< there is one, or is none; empty if another path was asked for
    std::vector<int> link_ranks;        ///< what it calls each rank
  };

  void configure(Settings settings) { settings_ = std::move(settings); }
  const Tiers& tiers() const { return tiers_; }

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }
  bool uniform() const override { return settings_.uniform; }
  std::string description() const override;
  Traffic traffic() const override;
  void account(const Traffic& more) override { traffic_ = traffic_ + more; }
  Header reduce_by(Route route, Header header, std::byte* table, Space space, const Joiner& joiner) override;
  void sum_packed(PackedSum& sum) override;
  std::shared_ptr<Exchange> duplicate() override;
  std::shared_ptr<Exchange> split(int group) override;
  StatusBoard& status_board() override;
  Scanned<std::string> scan(std::string own, JoinBytes join) override;
  void gather(std::string_view own, ByteSink sink) override;
  double link_speed() override;
  std::vector<Message> deliver(std::vector<Message> messages) override;
  std::unique_ptr<Shipment> post(const std::vector<Freight<const std::byte>>& out,
                                 const std::vector<Freight<std::byte>>& in) override;
  [[noreturn]] void fail(const std::string& cause, const RankError* origin) override;

 private:
  Header reduce(Header header, std::byte* table, Space space, const Joiner& joiner, bool at_master);
  void throw_if_abandoned() const;
  void open_header(Request request);
  void run_barrier(const Joiner* joiner);
  Header synchronise(Header header = {}, const Joiner& joiner = ByteJoiner{0}, const std::byte* small_table = nullptr);
  void reduce_direct(std::byte* table, std::byte* copy, const Joiner& joiner);
  Header reduce_by_link(Header header, std::byte* table, const Joiner& joiner);

  /// `on_host` is the table itself, or its staging buffer, which a table of one segment has already reached.
  Header reduce_in_segments(Header header, std::byte* table, std::byte* on_host, const Joiner& joiner, bool at_master);

  int innermost_rank(int rank) const { return rank - rank_ + tiers_.front().ranks->rank(); }

  std::shared_ptr<const MpiExchange> inner_;
  Tiers tiers_;
  Level leaf_;
  int rank_;
  int ranks_;
  Settings settings_;
  Barrier barrier_;
  std::vector<std::byte> host_inbox_;
  std::vector<QueuePoint> staged_segments_;
  LastingMemory for_mpi_;  ///< the direct path's copy of the table, and its inbox
  Buffer<std::byte> link_inbox_;
  std::optional<int> departed_rank_;
  bool is_branch_ = false;  ///< a duplicate or a group, which is dropped without a barrier
  std::vector<std::shared_ptr<MpiExchange>> groups_;
  std::vector<int> members_;  ///< of a group: their ranks in the whole
  std::vector<std::shared_ptr<Exchange>> duplicates_;
  double link_speed_ = 0;  ///< until it is measured
  std::unique_ptr<StatusBoard> board_;
  Traffic traffic_;  ///< but for that of the groups, and the bytes that the tiers count
  double last_barrier_seconds_ = 0;
};

}  // namespace metamr::detail
