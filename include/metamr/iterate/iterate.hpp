#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "metamr/core/job.hpp"
#include "metamr/detail/iterate/block_job.hpp"
#include "metamr/detail/iterate/driver.hpp"
#include "metamr/detail/iterate/update_check.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr {

/// Marks an update as a host call `(accumulator, state, round)`, free to use libraries or run other jobs.
/// The accumulator and state are still in the level's memory.
template <class Update>
struct OnHost {
  explicit OnHost(Update host_update) : update(std::move(host_update)) {}

  Update update;
};

namespace detail {

template <class State>
inline constexpr bool is_tie = false;

template <class... Parts>
inline constexpr bool is_tie<std::tuple<Parts&...>> = true;

template <class State>
inline constexpr bool is_loop_tuple = false;

template <class State>
constexpr bool is_loop_state() {
  if constexpr (!HasView<State>) {
    return is_loop_tuple<State>;
  } else if constexpr (requires(State & state) { state.storage(); }) {
    return requires(State & state) { static_cast<void*>(state.storage().data()), state.storage().bytes(); };
  } else if constexpr (requires(State & state) { state.parts(); }) {
    return is_loop_tuple<decltype(std::declval<State&>().parts())> && is_tie<decltype(std::declval<State&>().parts())>;
  } else {
    return false;
  }
}

template <class... Parts>
inline constexpr bool is_loop_tuple<std::tuple<Parts...>> = sizeof...(Parts) > 0 &&
                                                            (is_loop_state<std::remove_reference_t<Parts>>() && ...);

}  // namespace detail

/// What a loop changes:
///   a Buffer or a MatrixBuffer, which functors see as a View or a MatrixView
///   a std::tuple or std::tie of states, which they see as a Tuple of those views
///   a class with `view()` both const, for the map, and mutable, for the update. Its `parts()` is a std::tie of
///   states, or its `storage()` is its one Buffer.
template <class State>
concept LoopState = detail::is_loop_state<State>();

/// Data that gives each round records of its own, such as MiniBatches.
template <class Data>
concept RoundSource = requires(const Data& data, const Level& level) {
  data.records_of_round(level, Index{1});
};

template <class Data>
concept LoopData = RecordSource<Data> || RoundSource<Data>;

namespace detail {

/// For a forwarding reference: a state that outlives the call.
template <class Given>
concept LastingState = LoopState<std::remove_reference_t<Given>> &&(std::is_lvalue_reference_v<Given> || is_tie<Given>);

template <class Given>
concept NoLoopState = !LastingState<Given>;

template <class Update>
inline constexpr bool is_on_host = false;

template <class Update>
inline constexpr bool is_on_host<OnHost<Update>> = true;

template <class Update, class AnyTotals, class StateView>
struct TeamUpdate {
  Update update;
  AnyTotals totals;
  StateView state;
  LoopStatus* status;
  RoundInfo info;

  template <class AnyTeam>
  METAMR_INLINE void operator()(AnyTeam& team) const {
    LoopStatus now = *status;
    if (now.halted != 0) return;
    now.advance(update(team, totals, state, now.next_round(info)), info.tolerance);
    team.once([&] { *status = now; });
  }
};

/// How much an update works on at once: a row of the totals, or a whole table if it says so.
template <class Update, class Reduce>
Index update_length(const Layout<Reduce>& layout) {
  Index length = layout.widest;
  if constexpr (requires { requires Update::takes_whole_tables; }) {
    for_each_part<Layout<Reduce>::count>([&](auto i) { length = greater(length, shape_of(layout.parts[i]).cells()); });
  }
  return length;
}

/// `length` is as `as_team` takes it.
template <Space S, class Update, class AnyTotals, class State>
void queue_update(const LevelIn<S>& level, Index length, const Update& update, const AnyTotals& totals, State& state,
                  LoopStatus* status, const RoundInfo& info) {
  as_team(level, length,
          TeamUpdate<Update, AnyTotals, UpdatedState<State>>{update, totals, view_of(state), status, info});
}

/// A team update gets `ForTeam` as its totals, and a host one `ForHost`.
template <class Update, class ForTeam, class ForHost, class State>
struct CheckOf : std::type_identity<TeamUpdateCheck<Update, ForTeam, UpdatedState<State>>> {};

template <class Update, class ForTeam, class ForHost, class State>
struct CheckOf<OnHost<Update>, ForTeam, ForHost, State> : std::type_identity<HostUpdateCheck<Update, ForHost, State>> {
};

template <Space S, class Data>
decltype(auto) records_of_round(const LevelIn<S>& level, const Data& data, [[maybe_unused]] Index number) {
  if constexpr (RoundSource<Data>) {
    return data.records_of_round(level, number);
  } else {
    return data.records(level);
  }
}

template <Space S, class Data>
using RoundRecords =
    std::remove_cvref_t<decltype(records_of_round(std::declval<LevelIn<S>>(), std::declval<Data>(), 1))>;

template <Space S, class Map, class Reduce, class Data, class State, class Update>
class JobRounds : public TableRounds, protected BoundFold<S, Reduce, RoundRecords<S, Data>> {
  using Job = MapReduceJob<Map, Reduce>;
  using Records = RoundRecords<S, Data>;
  using CheckMap = JobCheck<S, Map, Reduce, Records, SeenState<State>>;
  using CheckUpdate = typename CheckOf<Update, Totals<Reduce>, const Accumulator<S, Reduce>, State>::type;

 public:
  JobRounds(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Data& data, State& state,
            const Update& update)
      : level_(level),
        job_(job),
        data_(data),
        state_(state),
        update_(update),
        total_(level, job.reduce(), typename Accumulator<S, Reduce>::Unset{}),
        joiner_(level, inside(total_).layout) {
    CheckMap::report();
    if constexpr (CheckMap::passes) CheckUpdate::report();
    check_level_of(level, state);
  }

  Index map(Index number, const int* skip) override {
    const auto& records = records_of_round(level_, data_, number);
    fold(level_, records, total_, skip);
    return records.size();
  }

  Header exchange(Header header, Courier& courier) override { return total_.all_reduce(header, courier); }
  std::byte* table() override { return inside(total_).bytes.data(); }
  void reset_table() override { total_.reset(); }
  const Joiner& joiner() const override { return joiner_; }
  void receive(std::span<const std::byte> totals, Index records) override {
    inside(total_).bytes.assign(totals);
    inside(total_).records = records;
  }

  Index whole_round_bytes() const override {
    if constexpr (requires { update_.whole_round_bytes; }) {
      return update_.whole_round_bytes;
    } else {
      return TableRounds::whole_round_bytes();
    }
  }

  bool updates_on_host() const override { return is_on_host<Update>; }

  void update([[maybe_unused]] LoopStatus* status, [[maybe_unused]] const RoundInfo& info) override {
    const TraceRange range{"metamr update"};
    if constexpr (!CheckMap::passes || !CheckUpdate::passes) {
      return;
    } else if constexpr (is_on_host<Update>) {
      status->advance(update_.update(std::as_const(total_), state_, status->next_round(info)), info.tolerance);
      level_.fence();
    } else {
      const Index length = update_length<Update>(inside(total_).layout);
      queue_update(level_, length, update_, std::as_const(total_).totals(), state_, status, info);
    }
  }

  std::vector<StatePart> state() override { return list_parts(state_); }
  Gives gives() const override { return Job::gives; }

  bool suits_replay() const override {
    if constexpr (S == Space::host || maps_on_host<Map> || is_on_host<Update> || RoundSource<Data>) {
      return false;
    } else {
      constexpr Index most_elements = Index{1} << 26;  // about 0.1 ms of reading
      const auto& records = data_.records(level_);
      return records.size() <= most_elements / (feature_count(records) + 1) &&
             !Executor<S>::template waits_for_device<is_scored<Map>>(level_, records, inside(total_).layout);
    }
  }

  std::unique_ptr<BlockJob> in_blocks() override {
    if constexpr (RoundSource<Data>) {
      fail("Fsp, migration and stealing need the same records in every round, not mini-batches");
    } else if constexpr (!Reduce::traits.commutes) {
      fail("Fsp, migration and stealing change the order of the records, so the reduce must commute");
    } else if constexpr (WholeTableReduce<Reduce>) {
      fail("Fsp, migration and stealing need an element-wise reduce, not one that joins whole tables");
    } else {
      const BoundFold<S, Reduce, Records>& job = *this;
      return std::make_unique<TypedBlockJob<S, Reduce, Records>>(level_, job, job_.reduce(), data_.records(level_));
    }
  }

 protected:
  // Not inlined, so that the map is compiled once for whole shards, blocks and batches.
  [[gnu::noinline]] void fold(const LevelIn<S>& level, const Records& records, Accumulator<S, Reduce>& into,
                              const int* skip) const final {
    job_.fold(level, records, view_of(level, std::as_const(state_)), into, skip);
  }

  const LevelIn<S>& level_;
  const Job& job_;
  const Data& data_;
  State& state_;
  const Update& update_;
  Accumulator<S, Reduce> total_;
  TableJoiner<S, Reduce> joiner_;
};

}  // namespace detail

/// Local and blocking. Runs a team update once, as `iterate` would: for an OnHost update to do part of its work with.
template <Space S, class Update, class Reduce, LoopState State>
Progress run_update(const LevelIn<S>& level, const Update& update, const Accumulator<S, Reduce>& total, State& state,
                    const Round& round) {
  Buffer<detail::LoopStatus> status{level, 1, Allocation::scratch};
  detail::store_status(level, status.data(), {.rounds = round.number - 1, .progress = {.objective = round.objective}});
  using Check = detail::TeamUpdateCheck<Update, Totals<Reduce>, detail::UpdatedState<State>>;
  Check::report();
  if constexpr (Check::passes) {
    const detail::RoundInfo info{.records = round.records, .share = round.share, .exact = round.exact};
    const Index length = detail::update_length<Update>(detail::inside(total).layout);
    detail::queue_update(level, length, update, total.totals(), state, status.data(), info);
  }
  return detail::fetch_status(level, status.data()).progress;
}

/// Collective and blocking. Runs the job round after round: all ranks map their records under the same state,
/// join the results, and apply the same update. The state stays in the level's memory. It must start alike on all
/// ranks, which is checked before the first round.
///
/// The update is `Progress operator()(team, totals, state, round) const`, marked METAMR_HD; it runs as one Team
/// where the state lives, sized for a row of the totals. With `static constexpr bool takes_whole_tables = true` it is
/// sized for a table. Throws on all ranks if any fails, or if the update's change or objective is not finite.
///
/// A Checkpoint as the last argument saves and resumes the loop. Rounds count on from it, and the limits may have
/// changed, but not the tolerance. The ranks then meet once more in each round, so that none maps a round that another
/// will not finish.
template <Space S, class Map, Reduction Reduce, LoopData Data, detail::LastingState State, class Update,
          std::convertible_to<Checkpoint&>... OptionalCheckpoint>
Report iterate(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Data& data, State&& state,
               const Update& update, const LoopOptions& options = {}, OptionalCheckpoint&&... checkpoint) {
  return level.guard([&] {
    detail::JobRounds<S, Map, Reduce, Data, std::remove_reference_t<State>, Update> rounds{level, job, data, state,
                                                                                           update};
    return detail::drive(level, rounds, options, checkpoint...);
  });
}

/// This one only names a mistake.
template <class Map, Reduction Reduce, class Data, detail::NoLoopState State, class Update, class... Rest>
Report iterate(const Level& /*level*/, const MapReduceJob<Map, Reduce>& /*job*/, const Data& /*data*/,
               State&& /*state*/, const Update& /*update*/, const LoopOptions& /*options*/ = {},
               Rest&&... /*checkpoint*/) {
  detail::loop_state_must_be_a_buffer<std::remove_cvref_t<State>>();  // Name a metamr::Buffer, or another LoopState.
  return {};
}

}  // namespace metamr
