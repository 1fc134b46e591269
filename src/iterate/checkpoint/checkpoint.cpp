#include "metamr/iterate/checkpoint.hpp"

#include <algorithm>
#include <set>

#include "iterate/checkpoint/checkpointer.hpp"
#include "iterate/checkpoint/file.hpp"
#include "iterate/checkpoint/held_copy.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/trace.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr {

using detail::fail;
using detail::Kept;
using detail::LoopStatus;

/// Rank 0 alone holds the file's content, which has the stages before and after the present one too.
class Checkpoint::State final : public detail::LoopCheckpoint {
 public:
  State(Level level, CheckpointOptions options) : level_(std::move(level)), options_(std::move(options)) {}

  void open(const std::vector<Setting>& settings, Fingerprint data, detail::HeldLoops* held) {
    level_.together([&] {
      if (options_.every < 0) fail("a checkpoint cannot be saved every ", options_.every, " rounds");
      if (!(options_.seconds >= 0)) fail("a checkpoint cannot be saved every ", options_.seconds, " seconds");
      for (const Index columns : all_gather(level_, data.columns)) data.columns = std::max(data.columns, columns);
      if (held != nullptr) copy_.emplace(level_, *held, settings, data);
      if (is_writer()) read(settings, data);
      for (const auto& [name, tensor] : file_.tensors) saved_names_ += name + '\0';
      broadcast(level_, saved_names_);
      if (copy_) copy_->begin();
    });
  }

  const CheckpointOptions& options() const override { return options_; }
  bool saves() const { return has_file() || copy_; }
  bool is_held() const override { return copy_ && level_.ranks() > 1; }
  bool has_lost_records() const { return has_lost_records_; }
  bool is_active() const { return saves() || options_.interrupt != nullptr; }
  bool holds(const std::string& name) const {
    return saved_names_.find('\0' + prefix_ + name + '\0') != std::string::npos;
  }
  bool resumes() const { return !has_begun_ && holds("rounds"); }
  void allow_absence(const std::string& name) { optional_names_.insert(prefix_ + name); }

  void stage(const std::string& name) {
    if (name.empty() || !stages_.insert(name).second) fail("a stage needs a name of its own, not '", name, "'");
    stage_ = name;
    prefix_ = name + '/';
    has_lost_records_ = false;
    kept_.clear();
    hooks_.clear();
    has_begun_ = false;
  }

  void add(Kept kept) {
    if (has_begun_) fail("a checkpoint serves one loop, unless each has a stage; it cannot keep '", kept.name, "' now");
    const auto has_name = [&](const Kept& other) { return other.name == kept.name; };
    if (kept.name.find('/') != std::string::npos || std::ranges::any_of(kept_, has_name)) {
      fail("a checkpoint cannot keep '", kept.name, "': the name is taken, or has a '/'");
    }
    kept_.push_back(std::move(kept));
  }

  void add_state(detail::Rounds& rounds) {
    const std::vector<detail::StatePart> parts = rounds.state();
    if (parts.size() != 1 && is_writer()) detail::split_flat_state(options_.path, file_, prefix_ + "state", parts);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      add({.name = parts.size() == 1 ? "state" : detail::text("state.", i),
           .dtype = parts[i].cell().dtype,
           .bytes = [&rounds, i] { return rounds.state()[i].bytes; },
           .shape = parts[i].shape});
    }
  }

  void hook(CheckpointHooks hooks) { hooks_.push_back(std::move(hooks)); }

  void keep_steps(Index& steps) override { keep_value("steps", steps); }

  bool restore(LoopStatus& status, double tolerance) override {
    const bool restores = resumes();
    keep_value("rounds", status_.rounds);
    keep_value("halted", status_.halted);
    keep_value("stalled", stalled_);
    keep_value("change", status_.progress.change);
    keep_value("objective", status_.progress.objective);
    keep_value("tolerance", tolerance_);
    has_begun_ = true;
    tolerance_ = tolerance;
    for (const Kept& kept : kept_) check_fits_records(kept);
    if (!restores) return false;

    level_.together([&] {
      for (const Kept& kept : kept_) {
        if (!holds(kept.name) && optional_names_.contains(prefix_ + kept.name)) continue;
        kept.shard_restored != nullptr ? restore_shards(kept)
        : kept.holding                 ? restore_records(kept)
                                       : restore_shared(kept);
      }
      detail::check_setting(source(), "tolerance", detail::exact_text(tolerance_), detail::exact_text(tolerance));
      check_nothing_is_left();
      for (const CheckpointHooks& hooks : hooks_) {
        if (hooks.after_restore) hooks.after_restore();
      }
    });
    status = status_;
    status.progress.stalled = stalled_ != 0;
    if (has_file() && copy_ && copy_->ends_with(stage_)) save(status, status.halted != 0);  // the file may lag behind
    return true;
  }

  void save(const LoopStatus& status, bool ends) override { store(status, ends, has_file()); }
  void hold(const LoopStatus& status) override { store(status, false, false); }

 private:
  bool is_writer() const { return level_.rank() == 0; }
  bool has_file() const { return !options_.path.empty(); }
  std::string source() const { return has_file() ? options_.path : "the ranks' memory"; }

  /// On rank 0. The copy in memory is never behind the file.
  void read(const std::vector<Setting>& settings, const Fingerprint& data) {
    CheckpointOptions reading = options_;
    if (has_file() && copy_ && copy_->has_begun()) reading.resume = OutputFile::replaces_content(options_.path);
    file_ = detail::open_checkpoint(level_.local(), reading, settings, data);
    if (copy_) copy_->put_into(file_);
  }

  void store(const LoopStatus& status, bool ends, bool to_file) {
    if (!to_file && !is_held()) return;
    const TraceRange range{"metamr save"};
    status_ = status;
    stalled_ = status.progress.stalled ? 1 : 0;
    level_.together([&] {
      for (const CheckpointHooks& hooks : hooks_) {
        if (hooks.before_save) hooks.before_save();
      }
      for (const Kept& kept : kept_) {
        if (kept.holding && !to_file) continue;
        kept.shard_restored != nullptr ? collect_shards(kept)
        : kept.holding                 ? collect_records(kept)
                                       : collect_shared(kept);
      }
      if (is_held()) copy_->hold({stage_, status.rounds, ends}, kept_, file_, prefix_);
      if (!to_file) return;
      level_.meet();  // nothing is written if a rank has failed
      try {
        if (is_writer()) save_tensors(level_.local(), file_, options_.path);
      } catch (const Error& error) {
        if (!ends || !options_.on_unsaved_end) throw;
        options_.on_unsaved_end(error.what());
      }
    });
  }

  template <class T>
  void keep_value(const char* name, T& value) {
    add(detail::kept_as<T>(name, [&value] { return View<T>{&value, 1}; }));
  }

  void copy(void* to, const void* from, Index bytes) const {
    if (bytes > 0) level_.backend().copy(to, from, bytes);
    level_.fence();
  }

  void collect_shared(const Kept& kept) {
    if (!is_writer()) return;
    const View<std::byte> bytes = kept.bytes();
    Tensor& tensor = file_.tensors[prefix_ + kept.name];
    tensor.dtype = kept.dtype;
    tensor.shape = kept.shape.empty() ? std::vector{bytes.size() / detail::dtype_bytes(kept.dtype)} : kept.shape;
    tensor.bytes.resize(static_cast<std::size_t>(bytes.size()));
    copy(tensor.bytes.data(), bytes.data(), bytes.size());
  }

  static void check_fits_records(const Kept& kept) {
    if (!kept.holding || kept.shard_restored != nullptr) return;
    if (kept.record_bytes > 0 && kept.bytes().size() == kept.holding->count * kept.record_bytes) return;
    fail("'", kept.name, "' has ", kept.bytes().size(), " bytes, not ", kept.record_bytes, " for each of ",
         kept.holding->count, " records");
  }

  /// Collective. What the file holds: all records, on rank 0.
  Holding holding_of_file(const Kept& kept) const {
    const Index records = level_.meet({.records = kept.holding->count}).records;
    return {.count = is_writer() ? records : 0};
  }

  /// Collective.
  void move(const Kept& kept, Holding have, std::string_view from, Holding want, std::string& to) const {
    const Index size = kept.record_bytes;
    to.resize(want.count * size);
    move_records(
        level_, have, want, [&](Index i, std::string& bytes) { bytes += from.substr(i * size, size); },
        [&](Index i, std::string_view bytes) {
          if (std::ssize(bytes) != size) fail("the ranks differ in the width of '", kept.name, "'");
          bytes.copy(to.data() + i * size, size);
        });
  }

  void collect_records(const Kept& kept) {
    check_fits_records(kept);
    std::string mine(kept.bytes().size(), '\0');
    copy(mine.data(), kept.bytes().data(), std::ssize(mine));
    const Holding all = holding_of_file(kept);
    Tensor& tensor = file_.tensors[prefix_ + kept.name];  // stays empty on the other ranks
    tensor.dtype = kept.dtype;
    tensor.shape = {all.count, kept.record_bytes / detail::dtype_bytes(kept.dtype)};
    move(kept, *kept.holding, mine, all, tensor.bytes);
  }

  void restore_records(const Kept& kept) {
    if (copy_ && copy_->has_records(stage_, kept)) {
      collect_records(kept);  // as they start, which is how those of the lost ranks stay
      copy_->put_records_into(file_.tensors[prefix_ + kept.name].bytes, kept);
      has_lost_records_ = true;
    }
    const Holding all = holding_of_file(kept);
    const std::string_view bytes = is_writer() ? saved(kept).bytes : std::string_view{};
    const Index wanted = all.count * kept.record_bytes;
    if (std::ssize(bytes) != wanted) refuse(kept, detail::text(bytes.size(), " bytes"), wanted);
    std::string mine;
    move(kept, all, bytes, *kept.holding, mine);
    copy(kept.bytes().data(), mine.data(), std::ssize(mine));
  }

  /// What stands before each shard's state in the file.
  struct ShardLabel {
    Holding holding;
    Index bytes;

    std::string_view text() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  };

  void collect_shards(const Kept& kept) {
    const ShardLabel label{*kept.holding, kept.bytes().size()};
    std::string mine{label.text()};
    mine.resize(sizeof label + label.bytes);
    copy(mine.data() + sizeof label, kept.bytes().data(), label.bytes);
    Tensor& tensor = file_.tensors[prefix_ + kept.name] = {};
    tensor.dtype = kept.dtype;
    gather_in_order(level_, mine, [&](std::string_view piece) { tensor.bytes += piece; });
    tensor.shape = {std::ssize(tensor.bytes)};
  }

  void restore_shards(const Kept& kept) {
    std::string_view rest = is_writer() ? saved(kept).bytes : std::string_view{};
    std::vector<std::string_view> shards;
    for (const ShardLabel& label : all_gather(level_, ShardLabel{*kept.holding, kept.bytes().size()})) {
      if (!rest.starts_with(label.text()) || rest.size() < sizeof label + label.bytes) break;
      shards.push_back(rest.substr(sizeof label, label.bytes));
      rest.remove_prefix(sizeof label + label.bytes);
    }
    *kept.shard_restored = rest.empty() && std::ssize(shards) == level_.ranks();
    broadcast(level_, *kept.shard_restored);
    if (!*kept.shard_restored) return;
    move_records(
        level_, {.count = std::ssize(shards)}, {level_.rank(), 1},
        [&](Index rank, std::string& bytes) { bytes += shards[rank]; },
        [&](Index /*only*/, std::string_view bytes) { copy(kept.bytes().data(), bytes.data(), std::ssize(bytes)); });
  }

  /// On rank 0.
  const Tensor& saved(const Kept& kept) const {
    const auto found = file_.tensors.find(prefix_ + kept.name);
    if (found == file_.tensors.end()) detail::refuse_to_resume(source(), "it has no '" + kept.name + "'");
    if (found->second.dtype != kept.dtype) refuse(kept, found->second.dtype, kept.dtype);
    if (const std::vector<Index>& shape = found->second.shape;
        shape.size() == 2 && !kept.shape.empty() && shape != kept.shape) {
      refuse(kept, detail::text(shape[0], " x ", shape[1]), detail::text(kept.shape[0], " x ", kept.shape[1]));
    }
    return found->second;
  }

  template <class Saved, class Wanted>
  [[noreturn]] void refuse(const Kept& kept, const Saved& in_file, const Wanted& wanted) const {
    detail::refuse_to_resume(source(), detail::text("its '", kept.name, "' holds ", in_file, ", not ", wanted));
  }

  void restore_shared(const Kept& kept) {
    std::string bytes = is_writer() ? saved(kept).bytes : "";
    broadcast(level_, bytes);
    if (kept.resize) kept.resize(std::ssize(bytes));
    const View<std::byte> to = kept.bytes();
    if (to.size() != std::ssize(bytes)) refuse(kept, detail::text(bytes.size(), " bytes"), to.size());
    copy(to.data(), bytes.data(), to.size());
  }

  /// State that this run does not know of would be lost, and then saved as if it were current.
  void check_nothing_is_left() const {
    for (const auto& entry : file_.tensors) {
      if (!entry.first.starts_with(prefix_)) continue;
      const std::string name = entry.first.substr(prefix_.size());
      const auto has_name = [&](const Kept& kept) { return kept.name == name; };
      if (name.find('/') != std::string::npos || std::ranges::any_of(kept_, has_name)) continue;
      detail::refuse_to_resume(source(), "it has a '" + name + "', which this run does not keep");
    }
  }

  Level level_;
  CheckpointOptions options_;
  TensorFile file_;
  std::optional<detail::HeldCopy> copy_;
  std::string saved_names_{'\0'};  ///< of the tensors that the file had at first, each between two zeros
  std::set<std::string> optional_names_;
  std::set<std::string> stages_;
  std::string stage_;
  std::string prefix_;
  std::vector<Kept> kept_;
  std::vector<CheckpointHooks> hooks_;
  bool has_begun_ = false;
  bool has_lost_records_ = false;
  LoopStatus status_;
  int stalled_ = 0;
  double tolerance_ = 0;
};

Checkpoint::Checkpoint(const Level& level, const CheckpointOptions& options, const std::vector<Setting>& settings,
                       const Fingerprint& data)
    : state_(std::make_unique<State>(level, options)) {
  if (options.path.empty() && options.resume) level.guard([] { fail("there is no checkpoint path to resume from"); });
  // Without records to know it by, a copy could be taken for another fit's.
  detail::HeldLoops* const held = data.records > 0 ? detail::HeldLoops::of(level) : nullptr;
  if (!options.path.empty() || held != nullptr) state_->open(settings, data, held);
}

Checkpoint::Checkpoint() : state_(std::make_unique<State>(detail::make_level(nullptr), CheckpointOptions{})) {}
Checkpoint::~Checkpoint() = default;

bool Checkpoint::saves() const { return state_->saves(); }
bool Checkpoint::resumes() const { return state_->resumes(); }
bool Checkpoint::holds(const std::string& name) const { return state_->holds(name); }
bool Checkpoint::has_lost_records() const { return state_->has_lost_records(); }
void Checkpoint::allow_absence(const std::string& name) { state_->allow_absence(name); }
bool Checkpoint::interrupted() const { return detail::is_interrupted(state_->options()); }
void Checkpoint::stage(const std::string& name) { state_->stage(name); }
void Checkpoint::hook(CheckpointHooks hooks) { state_->hook(std::move(hooks)); }

void Checkpoint::add(Kept kept) {
  if (state_->is_active()) state_->add(std::move(kept));
}

bool detail::needs_fingerprint(const Level& level, const CheckpointOptions& options) {
  return !options.path.empty() || HeldLoops::of(level) != nullptr;
}

Report detail::drive(const Level& level, Rounds& rounds, const LoopOptions& options, Checkpoint& checkpoint) {
  if (!checkpoint.state_->is_active()) return drive(level, rounds, options);
  checkpoint.state_->add_state(rounds);
  return drive(level, rounds, options, checkpoint.state_.get());
}

}  // namespace metamr
