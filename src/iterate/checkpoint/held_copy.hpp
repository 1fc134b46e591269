#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/held_loops.hpp"
#include "metamr/iterate/checkpoint.hpp"

namespace metamr::detail {

/// A checkpoint's content in the memory of all ranks, within `outlive_lost_ranks`. Its tensors come from and go to
/// rank 0's TensorFile, so they are restored as a file's are. Per-record state stays with the rank that has it.
class HeldCopy {
 public:
  /// Collective. Finds the copy that an earlier call of the work has made with these settings and data.
  HeldCopy(const Level& level, HeldLoops& held, const std::vector<Setting>& settings, const Fingerprint& data);

  /// Whether an earlier call has got as far as `begin`, so that any file at the checkpoint's path is its own.
  bool has_begun() const { return held_.find(fit_) != nullptr; }

  /// Local, after a collective call.
  void begin();

  /// On rank 0. Replaces the file's tensors with those that are held. Per-record and per-shard ones are left empty.
  void put_into(TensorFile& file) const;

  /// Whether this is the last loop that the earlier call has left.
  bool ends_with(const std::string& stage) const { return !earlier_.empty() && earlier_.back()->stage == stage; }

  /// Whether the earlier call has left this per-record state.
  bool has_records(const std::string& stage, const Kept& kept) const;

  /// Collective. Writes the survivors' part of it over `all`, which is that of all records on rank 0.
  void put_records_into(std::string& all, const Kept& kept) const;

  /// Collective. Holds a loop, whose shared state `file` has on rank 0 under `prefix`.
  void hold(HeldLoop loop, const std::vector<Kept>& state, const TensorFile& file, const std::string& prefix);

 private:
  Level level_;
  HeldLoops& held_;
  std::string fit_;
  HeldLoops::Fit earlier_;
};

}  // namespace metamr::detail
