#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "metamr/data/tensor_file.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/fingerprint.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/setting.hpp"

namespace metamr {
namespace detail {

/// Something that a checkpoint saves, with its type erased.
struct Kept {
  std::string name;
  std::string_view dtype;
  std::function<View<std::byte>()> bytes;  ///< in host memory or the level's
  std::function<void(Index)> resize{};     ///< to so many bytes; empty for a fixed size
  std::optional<Holding> holding{};        ///< of per-record and per-shard state
  Index record_bytes = 0;
  bool* shard_restored = nullptr;  ///< set for per-shard state, which has a holding too
  std::vector<Index> shape{};      ///< of a matrix
};

template <class T>
Kept kept_as(std::string name, std::function<View<T>()> values) {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>, "a checkpoint keeps plain, writable values");
  Kept kept{std::move(name), "U8", [values = std::move(values)] {
              const View<T> now = values();
              return View<std::byte>{reinterpret_cast<std::byte*>(now.data()), now.size() * Index{sizeof(T)}};
            }};
  if constexpr (is_tensor_element<T>) kept.dtype = tensor_dtype<T>();
  return kept;
}

/// Local. Whether a Checkpoint would save anything, and so must know its data.
bool needs_fingerprint(const Level& level, const CheckpointOptions& options);

}  // namespace detail

/// Runs on each rank, and may make collective calls.
struct CheckpointHooks {
  std::function<void()> before_save{};
  std::function<void()> after_restore{};
};

/// Saves a loop, and resumes it: pass it to `iterate`. It saves the loop's state and round by itself, and whatever
/// else is named with `keep`. All of that is restored when the loop begins, and must live until it ends.
/// With an empty path it costs nothing, except where `outlive_lost_ranks` has all ranks hold it in memory.
class Checkpoint {
 public:
  /// Does nothing.
  Checkpoint();

  /// Collective. Takes a pass over the data. Throws if the path cannot be written, or has a file that is not to be
  /// resumed, is damaged, or was saved with other data or other settings.
  template <Space S, RecordSource Data>
  Checkpoint(const LevelIn<S>& level, const Data& data, const CheckpointOptions& options,
             const std::vector<Setting>& settings = {})
      : Checkpoint(level, options, settings,
                   detail::needs_fingerprint(level, options) ? fingerprint(level, data) : Fingerprint{}) {}

  Checkpoint(const Level& level, const CheckpointOptions& options, const std::vector<Setting>& settings,
             const Fingerprint& data);

  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint();

  // The calls below are local, and all ranks make the same ones.

  /// Whether it has a path, or the ranks hold it in memory.
  bool saves() const;

  /// Whether the next loop will be restored, so that its start need not be computed.
  bool resumes() const;

  /// Whether the file that is resumed has this name for the next loop.
  bool holds(const std::string& name) const;

  /// For `after_restore`. Whether ranks were lost, and their records' state has stayed as this run had set it.
  bool has_lost_records() const;

  /// Whether this rank's interrupt flag is set: for an update that is too long to wait for. See Progress::unfinished.
  bool interrupted() const;

  /// For a job of several loops, before each. Forgets what was kept and hooked, whose last saved values stay in the
  /// file. A resumed job goes through its stages again, and a loop that had ended is restored and ends at once.
  void stage(const std::string& name);

  /// State that is alike on all ranks, in host memory or the level's. Rank 0's is saved.
  /// Elements that a Tensor cannot hold are saved as their bytes, so they should have no padding.
  template <class T>
  void keep(std::string name, View<T> values) {
    add(detail::kept_as<T>(std::move(name), [values] { return values; }));
  }

  template <class T>
  void keep(std::string name, Buffer<T>& values) {
    add(detail::kept_as<T>(std::move(name), [&values] { return values.view(); }));
  }

  template <class T>
  void keep(std::string name, MatrixBuffer<T>& values) {
    auto kept = detail::kept_as<T>(std::move(name), [&values] { return values.storage().view(); });
    if constexpr (detail::is_tensor_element<T>) kept.shape = {values.rows(), values.columns()};
    add(std::move(kept));
  }

  template <class T>
  requires std::is_arithmetic_v<T>
  void keep(std::string name, T& value) { keep(std::move(name), View<T>{&value, 1}); }

  /// It gets its saved length back too.
  template <class T>
  void keep(std::string name, std::vector<T>& values) {
    auto kept = detail::kept_as<T>(std::move(name), [&values] { return View<T>{values.data(), std::ssize(values)}; });
    kept.resize = [&values](Index bytes) { values.resize(static_cast<std::size_t>(bytes) / sizeof(T)); };
    add(std::move(kept));
  }

  /// As `keep`, but a file that lacks the name leaves the values as they are.
  template <class Values>
  void keep_if_saved(const std::string& name, Values&& values) {
    keep(name, std::forward<Values>(values));
    allow_absence(name);
  }

  /// `width` values for each record that this rank holds, in its order. They come back to whichever rank then holds
  /// the record, and pass through rank 0's host memory.
  template <class T>
  void keep_per_record(std::string name, Buffer<T>& values, Holding holding, Index width = 1) {
    auto kept = detail::kept_as<T>(std::move(name), [&values] { return values.view(); });
    kept.holding = holding;
    kept.record_bytes = width * Index{sizeof(T)};
    add(std::move(kept));
  }

  /// State that belongs to this rank's shard as a whole. It comes back only if every rank holds the same records as
  /// before, with state of the same size; `restored` then says so. It passes through rank 0's host memory.
  template <class T>
  void keep_per_shard(std::string name, Buffer<T>& values, Holding holding, bool& restored) {
    auto kept = detail::kept_as<T>(std::move(name), [&values] { return values.view(); });
    kept.dtype = "U8";
    kept.holding = holding;
    kept.shard_restored = &restored;
    add(std::move(kept));
  }

  /// For state that is kept in another form, or follows from what is kept.
  void hook(CheckpointHooks hooks);

 private:
  class State;

  friend Report detail::drive(const Level&, detail::Rounds&, const LoopOptions&, Checkpoint&);

  void add(detail::Kept kept);
  void allow_absence(const std::string& name);

  std::unique_ptr<State> state_;
};

}  // namespace metamr
