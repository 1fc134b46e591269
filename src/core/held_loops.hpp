#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr::detail {

/// What a checkpoint keeps of one loop, in a rank's memory.
struct HeldLoop {
  std::string stage;
  Index rounds = 0;
  bool has_ended = false;
  std::string shared{};                          ///< the same bytes on all ranks
  std::map<std::string, std::string> records{};  ///< per-record state by its name: only this rank's
};

/// The copies from which loops go on after a rank is lost. While it lives, this thread's checkpoints write to it.
///
/// All ranks make the same changes, with a collective call between any two. So a death leaves them at most one change
/// apart, and those that are ahead undo it.
class HeldLoops {
 public:
  /// Those of one Checkpoint, in the order in which they began.
  using Fit = std::vector<std::shared_ptr<const HeldLoop>>;

  HeldLoops();
  HeldLoops(const HeldLoops&) = delete;
  HeldLoops& operator=(const HeldLoops&) = delete;
  ~HeldLoops();

  /// This thread's, if it has one and the level spans all survivors.
  static HeldLoops* of(const Level& level);

  /// Counts the changes.
  Index version() const { return version_; }

  /// Before each call of the work, on so many ranks. `version` is the least of theirs.
  void begin(int ranks, Index version);

  /// The name of the work's next fit. It is the same in every call, for the same description.
  std::string name_fit(const std::string& description);

  /// Null for a fit that has never begun.
  const Fit* find(const std::string& fit) const;

  /// These are changes.
  void add(const std::string& fit);
  void hold(const std::string& fit, HeldLoop loop);

  /// By stage, for the fit that was added last.
  std::map<std::string, Index> latest_rounds() const;

 private:
  std::vector<std::pair<std::string, Fit>> fits_;
  std::map<std::string, std::size_t> places_;  ///< in `fits_`
  std::map<std::string, Index> named_;         ///< how often each description has come in this call
  Index version_ = 0;
  std::optional<std::pair<std::size_t, Fit>> replaced_;  ///< by the last change; nothing if that added a fit
  int ranks_ = 0;
};

}  // namespace metamr::detail
