#include "core/held_loops.hpp"

#include <algorithm>

namespace metamr::detail {
namespace {

thread_local HeldLoops* held_by_thread = nullptr;

}  // namespace

HeldLoops::HeldLoops() { held_by_thread = this; }
HeldLoops::~HeldLoops() { held_by_thread = nullptr; }

HeldLoops* HeldLoops::of(const Level& level) {
  const bool spans_all = held_by_thread != nullptr && exchange_of(level) && level.ranks() == held_by_thread->ranks_;
  return spans_all ? held_by_thread : nullptr;
}

void HeldLoops::begin(int ranks, Index version) {
  if (version < version_ && replaced_) {
    fits_[replaced_->first].second = std::move(replaced_->second);
  } else if (version < version_) {
    places_.erase(fits_.back().first);
    fits_.pop_back();
  }
  version_ = version;
  ranks_ = ranks;
  replaced_.reset();
  named_.clear();
  // A loop that has ended would never work out the lost rows' state again. So it runs anew, as do those after it.
  const auto lacks_result = [](const auto& loop) { return loop->has_ended && !loop->records.empty(); };
  for (auto& [name, loops] : fits_) loops.erase(std::ranges::find_if(loops, lacks_result), loops.end());
}

std::string HeldLoops::name_fit(const std::string& description) {
  return text(named_[description]++, ' ', description);
}

const HeldLoops::Fit* HeldLoops::find(const std::string& fit) const {
  const auto place = places_.find(fit);
  return place == places_.end() ? nullptr : &fits_[place->second].second;
}

void HeldLoops::add(const std::string& fit) {
  places_[fit] = fits_.size();
  fits_.emplace_back(fit, Fit{});
  replaced_.reset();
  ++version_;
}

void HeldLoops::hold(const std::string& fit, HeldLoop loop) {
  const std::size_t place = places_.at(fit);
  Fit loops = fits_[place].second;
  const auto earlier = std::ranges::find_if(loops, [&](const auto& held) { return held->stage == loop.stage; });
  (earlier == loops.end() ? loops.emplace_back() : *earlier) = std::make_shared<const HeldLoop>(std::move(loop));
  replaced_.emplace(place, std::exchange(fits_[place].second, std::move(loops)));
  ++version_;
}

std::map<std::string, Index> HeldLoops::latest_rounds() const {
  std::map<std::string, Index> rounds;
  if (fits_.empty()) return rounds;
  for (const auto& loop : fits_.back().second) rounds[loop->stage] = loop->rounds;
  return rounds;
}

}  // namespace metamr::detail
