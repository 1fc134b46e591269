#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "iterate/balance/migrator.hpp"
#include "iterate/median.hpp"
#include "iterate/sync/interval_tuner.hpp"
#include "iterate/sync/running_totals.hpp"
#include "iterate/sync/synchroniser.hpp"
#include "iterate/sync/whole_round.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/iterate/setting.hpp"

namespace metamr::detail {
namespace {

constexpr Index no_limit = std::numeric_limits<Index>::max() / 4;

/// How finely a level cuts a pass. Each block costs its table, a tile map's set-up, and on a GPU a wait and the tail of
/// a kernel.
struct Grain {
  double blocks_in_pass;
  double least_seconds;
};

constexpr Grain host_grain{32, 300e-6};
constexpr Grain device_grain{16, 250e-6};

/// Rows that are still on their way after so many passes are waited for.
constexpr double most_passes_in_transit = 4;

double fall_of(const Fsp* fsp) {
  return fsp != nullptr ? fsp->assumed_fall.value_or(IntervalTuner::usual_fall) : IntervalTuner::usual_fall;
}

/// Collective.
std::unique_ptr<BlockJob> checked_job(const Level& level, Rounds& rounds, const LoopOptions& options) {
  const Fsp* const given = std::get_if<Fsp>(&options.sync);
  const Fsp fsp = given != nullptr ? *given : Fsp{};
  if (!std::isfinite(fsp.interval) || fsp.interval < 0) fail("an interval must be finite and not negative");
  const double fall = fall_of(given);
  if (!(fall >= 1e-3 && fall <= 1e3)) fail("the assumed fall must be from 0.001 to 1000, not ", fall);
  if (fsp.block_rows < 0 || options.migration_bytes < 0) fail("block_rows and migration_bytes must not be negative");
  std::unique_ptr<BlockJob> job = rounds.with_table().in_blocks();
  if (options.migration != Migration::off && job->rows().index() == 0) {
    fail("only consecutive rows of float or double can migrate, such as a Dataset's");
  }
  check_agreement(level, {{"sync", given != nullptr ? "fsp" : "bsp"},
                          {"interval", fsp.interval},
                          {"keeps_totals", fsp.keeps_totals},
                          {"assumed_fall", fall},
                          {"migration", options.migration}});
  return job;
}

/// Collective.
double mean_record_bytes(const Level& level, const BlockJob& job) {
  const auto bytes = static_cast<double>(level.meet({.records = bytes_of(job.rows())}).records);
  return std::max(bytes / static_cast<double>(std::max<Index>(level.meet({.records = job.size()}).records, 1)), 1.0);
}

/// Fsp, and migration under either policy: a rank maps its records block by block. In each round the ranks share
/// samples of their speed, from which all draw the same conclusions.
class BlockSynchroniser final : public Synchroniser {
 public:
  explicit BlockSynchroniser(LoopContext& loop)
      : Synchroniser(loop),
        level_(loop.level),
        fsp_(std::get_if<Fsp>(&loop.options.sync)),
        job_(checked_job(level_, loop.rounds, loop.options)),
        record_bytes_(mean_record_bytes(level_, *job_)),
        queue_(level_.rank(), job_->size()),
        totals_(level_, *job_, loop.rounds.with_table(), fsp_ != nullptr && fsp_->keeps_totals,
                !loop.options.exchange.is_lossy()),
        tuner_(fall_of(fsp_)),
        balancer_(level_.ranks(), record_bytes_, [this] { return link_speed(); }) {
    if (loop.options.migration != Migration::off && level_.ranks() > 1) {
      migrator_.emplace(level_, job_->rows(), queue_, loop.options.migration_bytes);
    }
  }

  /// Only the first call is collective.
  Index map() override {
    const bool is_first = std::exchange(round_, loop_.status.rounds + 1) == 0;
    loop_.rounds.with_table().reset_table();
    level_.fence();
    mine_ = {.idle_seconds = is_first ? 0 : loop_.now() - map_end_,
             .was_cut_short = mine_.load.mapped < mine_.load.held ? 1 : 0};
    if (is_first && migrator_) try_speeds();
    const Load& load = mine_.load;
    const double start = loop_.now();
    while (has_unvisited()) {
      const bool was_cut_off = totals_.keeps() && queue_.blocks().front().table.size() == 0;
      if (load.mapped > 0 && !was_cut_off && !has_time_for_next(loop_.now() - start)) break;
      const Index rows = block_rows();
      const Load done = visit(rows, fsp_ != nullptr && fsp_->block_rows > 0 ? rows : 3 * rows);
      if (is_first && done.seconds > 0) speed_ = std::max(speed_, static_cast<double>(done.mapped) / done.seconds);
      if (migrator_) migrator_->advance();
    }
    if (load.seconds > 0) speed_ = static_cast<double>(load.mapped) / load.seconds;
    map_end_ = loop_.now();
    return load.mapped;
  }

  Header exchange(Header header) override {
    mine_.load.held = queue_.records();
    mine_.oldest_visit = queue_.empty() ? round_ : queue_.blocks().front().visited;
    mine_.stop = header.stop;
    mine_.awaits_rows = migrator_ && !migrator_->advance() ? 1 : 0;
    samples_ = all_gather(level_, mine_);
    for (const Sample& sample : samples_) header.stop = std::max(header.stop, sample.stop);
    if (header.stop != 0) return header;
    work_out_info();
    totals_.before_exchange(queue_, info_.share == 1);
    loop_.exactness.prepare_exchange();
    const Stopwatch clock;
    const bool trims = info_.share == 1 && trims_whole_rounds(loop_);
    header = {.records = totals_.keeps() ? mine_.load.held : mine_.load.mapped};
    header = trims ? exchange_trimmed(loop_, header) : loop_.rounds.exchange(header, loop_.courier);
    if (fsp_ != nullptr && intervals_.empty()) guess_first_pause(clock.seconds());
    trims ? totals_.recount_next() : totals_.after_exchange();
    info_.records = header.records;
    if (fsp_ != nullptr) intervals_.push_back(interval_);
    return header;
  }

  /// Then chooses the next interval, and migrates.
  void update() override {
    Synchroniser::update();
    const LoopStatus& status = loop_.status;
    if (status.halted != 0) return;
    if (fsp_ != nullptr) {
      changes_.push_back(std::max(status.progress.change, 0.0));
      RoundCost cost = cost_of_round(status.progress.objective);
      cost.pass = pass_seconds_ += info_.share * (cost.pass - pass_seconds_);
      least_pause_ = std::min(least_pause_, cost.barrier);
      tuner_.observe(cost);
      interval_ = status.progress.needs_whole_pass ? 0 : fsp_->interval > 0 ? fsp_->interval : tuner_.interval();
    }
    if (migrator_ && status.rounds < loop_.limits.rounds) migrate();
  }

  void fetch_state() override {
    if (migrator_) migrator_->fetch_state();
  }

  RankReport counts() const override { return migrator_ ? migrator_->counts() : RankReport{}; }

 private:
  struct Sample {
    Load load{};
    double idle_seconds = 0;  ///< between the last round's map and this one's
    Index oldest_visit = 0;
    int was_cut_short = 0;  ///< in the last round, by the interval
    int stop = 0;
    int awaits_rows = 0;
  };

  bool has_unvisited() const { return !queue_.empty() && queue_.blocks().front().visited != round_; }

  /// Collective. On a caller's own clock, messages take no time.
  double link_speed() const { return loop_.options.clock ? HUGE_VAL : exchange_of(level_)->link_speed(); }

  /// Collective. No pause lies before the first map, so the tuner gets the first exchange in its place. That of
  /// a GPU is no guide, as it sets up buffers.
  void guess_first_pause(double exchange_seconds) {
    if (level_.space() == Space::device || !level_.is_uniform()) return;
    const Index own = loop_.options.clock ? 0 : std::llround(1e9 * exchange_seconds);
    least_pause_ = 1e-9 * static_cast<double>(level_.meet({.records = own}).records) / level_.ranks();
    for (Sample& sample : samples_) sample.idle_seconds = least_pause_;
  }

  // A first round must map everything, so a straggler would hold it up in full. The first block only warms up.
  void try_speeds() {
    const Index rows = std::min(block_rows(), divide_up(queue_.records() + 1, 64));
    Load trial;
    for (int i = 0; i < 2 && has_unvisited(); ++i) trial = visit(rows, rows);
    trial.held = queue_.records();
    if (!balancer_.observe_trial(all_gather(level_, trial))) return;
    migrator_->begin(balancer_, record_bytes_);
    if (migrator_->is_moving()) migrator_->complete();
  }

  Index block_rows() const {
    if (fsp_ == nullptr) return no_limit;
    if (fsp_->block_rows > 0) return std::min(fsp_->block_rows, no_limit);
    const Grain grain = level_.space() == Space::host ? host_grain : device_grain;
    const auto held = static_cast<double>(queue_.records());
    const double pass = fsp_->interval > 0 ? std::min(pass_seconds_, 16 * fsp_->interval) : pass_seconds_;
    const double by_time = (pass > 0 && speed_ > 0 ? std::min(speed_ * pass, held) : held) / grain.blocks_in_pass;
    // The blocks' tables must stay small beside the records, to store and to join.
    const double table_room = std::max(held * record_bytes_ / 4, 0x1p22);
    const double most_blocks = std::max(table_room / static_cast<double>(totals_.table_bytes() + 1), 4.0);
    // A tuned interval outlasts the pause, so far shorter blocks would time it no better.
    const double least_seconds = std::max(grain.least_seconds, fsp_->interval > 0 ? 0 : least_pause_ / 8);
    const double wanted = std::max({by_time, speed_ * least_seconds, held / most_blocks});
    return static_cast<Index>(std::min(wanted, held)) + 1;
  }

  /// Maps the next block, and adds it to this round's load.
  Load visit(Index rows, Index most_rows) {
    const double start = loop_.now();
    Block block = queue_.pop(round_, rows, most_rows, [&](std::byte* into, std::byte* from) {
      totals_.join(into, from);
      level_.fence();
    });
    const Index count = block.part.count;
    loop_.brake.run(round_, [&] {
      const GuestRows* const guests = block.guests.get();
      totals_.take(block, guests != nullptr ? job_->fold(&guests->rows(), guests->within(block.part), block.memo)
                                            : job_->fold(nullptr, block.part, block.memo));
    });
    block.visited = round_;
    queue_.push(std::move(block));
    level_.fence();
    const double seconds = loop_.now() - start;
    mine_.load.mapped += count;
    mine_.load.seconds += seconds;
    return {.mapped = count, .seconds = seconds};
  }

  // It stops at whichever end of a block is nearer to the interval's.
  bool has_time_for_next(double elapsed) const {
    if (interval_ == 0) return true;
    const Index rows = std::min(queue_.blocks().front().part.count, block_rows());
    return elapsed + (speed_ > 0 ? static_cast<double>(rows) / speed_ / 2 : 0) < interval_;
  }

  void work_out_info() {
    double records = 0;
    double waits = 0;  // for each record, the rounds between its visits
    Index oldest_visit = round_;
    for (const Sample& sample : samples_) {
      const Load& load = sample.load;
      const auto held = static_cast<double>(load.held);
      records += held;
      waits += held * held / static_cast<double>(std::max<Index>(load.mapped, 1));
      oldest_visit = std::min(oldest_visit, sample.oldest_visit);
    }
    info_.share = oldest_visit == round_ ? 1 : std::min(records / waits, std::nextafter(1.0, 0.0));
    info_.exact = info_.share == 1;
    while (std::ssize(changes_) > round_ - oldest_visit) changes_.pop_front();
    info_.tolerance = loop_.limits.tolerance - std::accumulate(changes_.begin(), changes_.end(), 0.0);
  }

  // The usual rank is the one that holds the median record, with the ranks in the order of their passes.
  // What a rank idled after running out of records is no cost of the barrier.
  RoundCost cost_of_round(double objective) const {
    std::vector<Load> loads;
    std::vector<double> waits;
    RoundCost cost{.barrier = std::numeric_limits<double>::max(), .objective = objective};
    Index records = 0;
    for (const Sample& sample : samples_) {
      cost.barrier = std::min(cost.barrier, sample.idle_seconds);
      if (sample.was_cut_short != 0) waits.push_back(sample.idle_seconds);
      if (sample.load.mapped > 0) loads.push_back(sample.load);
      records += sample.load.held;
    }
    if (!waits.empty()) cost.barrier = median_of(waits);
    const auto pass = [](const Load& load) {
      return load.seconds * static_cast<double>(load.held) / static_cast<double>(load.mapped);
    };
    std::stable_sort(loads.begin(), loads.end(), [&](const Load& a, const Load& b) { return pass(a) < pass(b); });
    Index faster = 0;
    for (auto load = loads.begin(); load != loads.end() && 2 * faster < records; faster += (load++)->held) {
      cost.compute = load->seconds;
      cost.pass = pass(*load);
    }
    return cost;
  }

  void migrate() {
    if (migrator_->is_moving()) {
      passes_since_shipping_ += info_.share;
      const bool awaited = std::any_of(samples_.begin(), samples_.end(), [](auto& r) { return r.awaits_rows != 0; });
      if (!awaited || passes_since_shipping_ >= most_passes_in_transit) migrator_->complete();
    } else {
      std::vector<Load> loads;
      loads.reserve(samples_.size());
      for (const Sample& sample : samples_) loads.push_back(sample.load);
      if (!balancer_.observe(loads)) return;
      migrator_->begin(balancer_, record_bytes_);
      passes_since_shipping_ = 0;
      if (migrator_->is_moving() && loop_.options.migration == Migration::blocking) migrator_->complete();
    }
  }

  const Level& level_;
  const Fsp* fsp_;  ///< null under Bsp
  std::unique_ptr<BlockJob> job_;
  double record_bytes_;  ///< the mean over all ranks
  BlockQueue queue_;
  RunningTotals totals_;
  IntervalTuner tuner_;
  Balancer balancer_;
  std::optional<Migrator> migrator_;

  Index round_ = 0;
  double interval_ = 0;      ///< of the next map; 0 for a whole pass
  double pass_seconds_ = 0;  ///< on the usual rank
  double speed_ = 0;         ///< on this one, in records a second
  double map_end_ = 0;
  double least_pause_ = 0;
  double passes_since_shipping_ = 0;
  Sample mine_;
  std::vector<Sample> samples_;
  std::deque<double> changes_;  ///< of the rounds since the oldest visit
};

}  // namespace

std::unique_ptr<Synchroniser> block_synchroniser(LoopContext& loop) {
  return std::make_unique<BlockSynchroniser>(loop);
}

}  // namespace metamr::detail
