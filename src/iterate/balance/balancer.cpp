#include "iterate/balance/balancer.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "iterate/median.hpp"

namespace metamr::detail {
namespace {

constexpr Index most_patience = 63;
constexpr double least_sample_seconds = 500e-6;
// What a move is taken to cost: its barriers, and copying into memory that is touched for the first time.
constexpr double move_seconds = 200e-6;
constexpr double move_bytes_per_second = 2e9;

/// The jitter of ranks that are far slower than the fastest would hold up all. If they add little, they get slack.
std::vector<double> relied_on(std::vector<double> speeds) {
  constexpr double relied_share = 0.7;
  const double minor_speed = std::ranges::max(speeds) / 16;
  double all = 0;
  double minor = 0;
  for (const double speed : speeds) {
    all += speed;
    minor += speed < minor_speed ? speed : 0;
  }
  for (double& speed : speeds) speed *= speed < minor_speed && minor < all / 4 ? relied_share : 1;
  return speeds;
}

}  // namespace

Balancer::Balancer(int ranks, double record_bytes, std::function<double()> link_speed)
    : record_bytes_(record_bytes), link_speed_(std::move(link_speed)), ranks_(ranks) {}

bool Balancer::observe(const std::vector<Load>& loads) {
  if (!take_sample(loads, false)) return false;
  ++samples_since_move_;
  const bool is_slight = calls_for_move(slight_);
  is_gross_ = calls_for_move(gross_);
  return is_gross_ || is_slight;
}

bool Balancer::observe_trial(const std::vector<Load>& loads) {
  take_sample(loads, true);
  const Forecast now = forecast(1);
  is_gross_ = true;
  return now.slowest >= gross_.imbalance * now.balanced && pays(now, 0);
}

bool Balancer::calls_for_move(Detector& detector) {
  if (++detector.quiet_samples % (8 * detector.patience) == 0)
    detector.patience = std::max(detector.patience / 2, least_patience);
  const Forecast now = forecast(detector.patience);
  if (now.slowest <= detector.imbalance * now.balanced) {
    detector.lost_seconds = 0;
    return false;
  }
  detector.lost_seconds += sample_seconds_ * (1 - now.balanced / now.slowest);
  return samples_since_move_ >= detector.patience && pays(now, detector.lost_seconds);
}

bool Balancer::pays(const Forecast& now, double lost_seconds) const {
  const double spare = lost_seconds + now.slowest - now.balanced - move_seconds;
  return spare >= now.bytes / move_bytes_per_second && (!link_speed_ || spare >= now.bytes / link_speed_());
}

// Short rounds add up to a sample of half a pass.
bool Balancer::take_sample(const std::vector<Load>& loads, bool at_once) {
  Load all;
  for (std::size_t rank = 0; rank < loads.size(); ++rank) {
    Load& sum = ranks_[rank].unread;
    sum = {loads[rank].held, sum.mapped + loads[rank].mapped, sum.seconds + loads[rank].seconds};
    all = {all.held + sum.held, all.mapped + sum.mapped, std::max(all.seconds, sum.seconds)};
  }
  if (!at_once && (2 * all.mapped < all.held || all.seconds < least_sample_seconds)) return false;
  sample_seconds_ = all.seconds;
  for (RankHistory& rank : ranks_) {
    if (rank.unread.mapped > 0 && rank.unread.seconds > 0) {
      rank.speeds.push_back(static_cast<double>(rank.unread.mapped) / rank.unread.seconds);
    }
    while (std::ssize(rank.speeds) > most_patience) rank.speeds.pop_front();
    rank.unread = {.held = rank.unread.held};
  }
  return true;
}

// A rank that has never had records is taken to be as fast as the usual one.
std::vector<double> Balancer::speeds(Index samples) const {
  std::vector<double> known;
  for (const RankHistory& rank : ranks_) {
    const auto first = rank.speeds.end() - std::min(samples, std::ssize(rank.speeds));
    if (!rank.speeds.empty()) known.push_back(median_of(std::vector(first, rank.speeds.end())));
  }
  const double usual = known.empty() ? 1 : median_of(known);
  std::vector<double> all;
  all.reserve(ranks_.size());
  auto next = known.begin();
  for (const RankHistory& rank : ranks_) all.push_back(rank.speeds.empty() ? usual : *next++);
  return all;
}

Balancer::Forecast Balancer::forecast(Index samples) const {
  const std::vector<double> speed = speeds(samples);
  const auto held = [&](std::size_t rank) { return static_cast<double>(ranks_[rank].unread.held); };
  const std::vector<double> relied = relied_on(speed);
  const double all_speed = std::accumulate(relied.begin(), relied.end(), 0.0);
  Forecast now;
  for (std::size_t rank = 0; rank < speed.size(); ++rank) {
    now.slowest = std::max(now.slowest, held(rank) / speed[rank]);
    now.balanced += held(rank) / all_speed;
  }
  double most_taken = 0;
  for (std::size_t rank = 0; rank < speed.size(); ++rank) {
    most_taken = std::max(most_taken, now.balanced * relied[rank] - held(rank));
  }
  now.bytes = most_taken * record_bytes_;
  return now;
}

// Shares by speed, but for the ranks that are full; what those cannot take is shared out again.
std::vector<double> Balancer::targets(const std::vector<Index>& room) const {
  const std::vector<double> speed = relied_on(speeds((is_gross_ ? gross_ : slight_).patience));
  const auto most = [&](std::size_t rank) {
    return static_cast<double>(ranks_[rank].unread.held) + static_cast<double>(room[rank]);
  };
  std::vector<std::size_t> order(speed.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return most(a) / speed[a] < most(b) / speed[b]; });
  double records = 0;
  for (const RankHistory& rank : ranks_) records += static_cast<double>(rank.unread.held);
  double all_speed = std::accumulate(speed.begin(), speed.end(), 0.0);
  std::vector<double> target(speed.size());
  for (const std::size_t rank : order) {
    target[rank] = std::min(most(rank), records * speed[rank] / std::max(all_speed, speed[rank]));
    records -= target[rank];
    all_speed -= speed[rank];
  }
  return target;
}

std::vector<Move> Balancer::plan(const std::vector<Index>& room) {
  const std::vector<double> target = targets(room);
  std::vector<Index> surplus;
  for (std::size_t rank = 0; rank < target.size(); ++rank) {
    const Index held = ranks_[rank].unread.held;
    const auto excess = static_cast<Index>(static_cast<double>(held) - target[rank]);
    surplus.push_back(excess > 0 && excess < held / 32 ? 0 : excess);  // too little to be worth a message
  }
  std::vector<Move> moves;
  for (;;) {
    const auto taker = std::min_element(surplus.begin(), surplus.end());
    const auto giver = std::max_element(surplus.begin(), surplus.end());
    const Index records = std::min(*giver, -*taker);
    if (records <= 0) break;
    moves.push_back({static_cast<int>(giver - surplus.begin()), static_cast<int>(taker - surplus.begin()), records});
    *giver -= records;
    *taker += records;
  }
  note_roles(moves);
  return moves;
}

// Moves that soon undo earlier ones, or find no room, make the next wait twice as long.
void Balancer::note_roles(const std::vector<Move>& moves) {
  Index moved = 0;
  Index undone = 0;
  for (const Move& move : moves) {
    moved += move.records;
    if (ranks_[move.from].last_role > 0 || ranks_[move.to].last_role < 0) undone += move.records;
  }
  Detector& detector = is_gross_ ? gross_ : slight_;
  if (2 * undone >= moved && detector.quiet_samples < 4 * detector.patience)
    detector.patience = std::min(2 * detector.patience + 1, most_patience);
  detector.quiet_samples = 0;
  for (const Move& move : moves) {
    ranks_[move.from].last_role = -1;
    ranks_[move.to].last_role = 1;
  }
  samples_since_move_ = 0;
  slight_.lost_seconds = gross_.lost_seconds = 0;
  slight_.patience = std::max(slight_.patience, gross_.patience);
}

}  // namespace metamr::detail
