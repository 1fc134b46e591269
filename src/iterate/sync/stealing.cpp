#include <algorithm>
#include <vector>

#include "iterate/balance/shared_shard.hpp"
#include "iterate/sync/synchroniser.hpp"

namespace metamr::detail {
namespace {

/// A round ends at most one block of the slowest rank after perfect balance. Each block costs the set-up of a map and a
/// table to clear and join, so there are fewer where the tables would pass a quarter of the rows' bytes.
int blocks_for(const BlockJob& job, Index table_bytes) {
  constexpr Index fewest = 4;
  constexpr Index most = 16;
  return static_cast<int>(std::min(job.size(), std::clamp(bytes_of(job.rows()) / (4 * table_bytes + 1), fewest, most)));
}

std::unique_ptr<BlockJob> stealable_job(const Level& level, TableRounds& rounds) {
  if (level.space() != Space::host) fail("only CPU ranks can steal blocks; use migration with a GPU");
  std::unique_ptr<BlockJob> job = rounds.in_blocks();
  if (job->rows().index() == 0) fail("ranks can only steal consecutive rows of float or double, such as a Dataset's");
  if (streams(job->rows())) fail("ranks cannot steal rows that stream");
  return job;
}

/// Bsp, where a rank that has mapped its own blocks goes on with those that the others of its node have not begun.
class StealingSynchroniser final : public Synchroniser {
 public:
  explicit StealingSynchroniser(LoopContext& loop)
      : Synchroniser(loop),
        rounds_(loop.rounds.with_table()),
        job_(stealable_job(loop.level, rounds_)),
        shards_(share_shards(loop.level, job_->rows(), job_->size(), blocks_for(*job_, table_bytes()))),
        state_home_(state_home_of(job_->rows())) {
    for (const SharedShard& shard : shards_) memos_.emplace_back(shard.blocks);
    if (state_home_ != nullptr) state_home_->fetch = [this] { fetch_state(); };
  }

  StealingSynchroniser(const StealingSynchroniser&) = delete;
  StealingSynchroniser& operator=(const StealingSynchroniser&) = delete;
  ~StealingSynchroniser() override {
    if (state_home_ != nullptr) state_home_->fetch = nullptr;
  }

  Index map() override {
    publish_state();
    rounds_.reset_table();
    Index own = 0;
    Index stolen = 0;
    while (const auto block = shards_.front().claims.take_own(round_)) own += visit(0, *block);
    while (const std::size_t victim = furthest_behind()) {
      if (const auto block = shards_[victim].claims.steal(round_)) stolen += visit(victim, *block);
    }
    forget_unvisited();
    stolen_in_round_ = stolen;
    return own + stolen;
  }

  Header exchange(Header own) override {
    if (own.stop != 0) shards_.front().claims.close(round_);
    publish_state();
    const Header all = Synchroniser::exchange(own);
    if (all.stop == 0) counts_.records_stolen += stolen_in_round_;
    ++round_;
    return all;
  }

  void fetch_state() override {
    if (std::exchange(state_is_home_, true)) return;
    std::ranges::copy(shared_state(), home_state().data());
  }

  void after_failure() override { shards_.front().claims.close(round_); }
  RankReport counts() const override { return counts_; }

 private:
  /// A block's memo holds only while this rank maps the block in every round.
  struct Memo {
    std::shared_ptr<void> kept;
    std::uint32_t round = 0;
  };

  Index table_bytes() const { return rounds_.joiner().layout().bytes; }
  View<std::byte> home_state() const { return state_of(job_->rows(), {0, job_->size()}); }
  View<std::byte> shared_state() const { return state_of(shards_.front().rows, {0, job_->size()}); }

  /// Collective, once in a round: a rank that skips its map does it in the exchange.
  void publish_state() {
    if (state_home_ == nullptr || !std::exchange(state_is_home_, false)) return;
    std::ranges::copy(home_state(), shared_state().data());
    loop_.level.meet({});
  }

  /// The shard with the most blocks to steal, or 0 if none has any.
  std::size_t furthest_behind() const {
    std::size_t victim = 0;
    int most = 0;
    for (std::size_t shard = 1; shard < shards_.size(); ++shard) {
      const int loot = shards_[shard].claims.loot(round_);
      if (loot > most) victim = shard;
      most = std::max(most, loot);
    }
    return victim;
  }

  /// Maps a block into the round's table, and returns how many records it has.
  Index visit(std::size_t holder, int block) {
    const SharedShard& shard = shards_[holder];
    const Extent part = even_share(shard.size, block, shard.blocks);
    Memo& memo = memos_[holder][block];
    memo.round = round_;
    loop_.brake.run(loop_.status.rounds + 1, [&] {
      std::byte* const fresh = job_->fold(&shard.rows, part, memo.kept);
      rounds_.joiner().join(Space::host, rounds_.table(), fresh, false, {0, table_bytes()});
    });
    return part.count;
  }

  void forget_unvisited() {
    for (std::vector<Memo>& memos : memos_) {
      for (Memo& memo : memos) {
        if (memo.round != round_) memo.kept.reset();
      }
    }
  }

  TableRounds& rounds_;
  std::unique_ptr<BlockJob> job_;
  std::vector<SharedShard> shards_;  ///< this rank's first
  std::vector<std::vector<Memo>> memos_;
  StateHome* state_home_;
  bool state_is_home_ = true;  ///< the PerRecord has the latest values, and its owner may have changed them
  std::uint32_t round_ = 1;
  Index stolen_in_round_ = 0;
  RankReport counts_;
};

}  // namespace

std::unique_ptr<Synchroniser> stealing_synchroniser(LoopContext& loop) {
  return std::make_unique<StealingSynchroniser>(loop);
}

}  // namespace metamr::detail
