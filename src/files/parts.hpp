#pragma once

#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exchange/scan.hpp"
#include "files/text/text_sample.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/load.hpp"

namespace metamr::detail {

/// Collective. Gives every rank the root's texts.
void broadcast_texts(const Level& level, std::vector<std::string>& texts, int root);

/// A value that one part shows, and that holds for the parts after it.
template <class Value>
struct Settled {
  Index part = 0;  ///< the count of parts, if none shows it
  Value value{};
};

/// The parts of an input that are not empty, of which there is at least one. Each is surveyed by one rank, which tells
/// the others what they need to know. So a rank opens only its share of the parts, and those that hold its rows.
/// Lower ranks survey earlier parts, so that the fault reported is the same at any count of ranks.
class Parts {
 public:
  /// Collective, within a guard. Throws for bad options.
  Parts(const Level& level, const Files& files, const TextOptions& options, const Progress& progress);

  const Level& level() const { return level_; }
  const std::string& name() const { return name_; }
  Index size() const { return std::ssize(parts_); }

  /// The parts that this rank surveys.
  Extent mine() const { return mine_; }
  bool is_mine(Index part) const { return part >= mine_.first && part < mine_.end(); }
  int surveyor(Index part) const { return parts_[part].surveyor; }

  /// It opens when it is first read, and then throws unless it is the file that its surveyor saw.
  const std::shared_ptr<InputFile>& file(Index part) const { return parts_[part].file; }
  const std::string& array(Index part) const { return parts_[part].array; }
  bool is_text(Index part) const { return parts_[part].is_text; }

  /// Local. The beginning of a text part. Throws if it shows a format that cannot be read.
  TextSample read_sample(Index part) const;

  /// Collective, within a guard. Reads the samples of this rank's text parts, unless it has them.
  void sample_mine();
  const TextSample& sample(Index part) const { return samples_[part - mine_.first]; }
  void drop_samples() { samples_.clear(); }

  /// Collective, within a guard. What `describe(part)` gives on each part's surveyor.
  template <class Describe>
  auto gather(const Describe& describe) const {
    std::vector<decltype(describe(Index{}))> all(size());
    static_assert(std::is_trivially_copyable_v<typename decltype(all)::value_type>);
    std::memset(static_cast<void*>(all.data()), 0, all.size() * sizeof all[0]);
    for (Index part = mine_.first; part < mine_.end(); ++part) all[part] = describe(part);
    merge_bytes(level_, all.data(), size() * Index{sizeof all[0]});
    return all;
  }

  /// Collective, within a guard. The first part for which `show(part)` gives a value, as if the parts were asked in
  /// turn: an Error of a later part is dropped. So `show` must not read.
  template <class Value, class Show>
  Settled<Value> first(const Show& show) const {
    struct Finding : Settled<Value> {
      bool failed = false;
    };
    Finding found{{size()}};
    std::exception_ptr failure;
    for (Index part = mine_.first; part < mine_.end() && found.part == size(); ++part) {
      try {
        if (const std::optional<Value> value = show(part)) found = {{part, *value}};
      } catch (const Error&) {
        found = {{part}, true};
        failure = std::current_exception();
      }
    }
    found = scan_ranks(level_, found, [](const Finding& a, const Finding& b) { return b.part < a.part ? b : a; }).all;
    if (found.failed && is_mine(found.part)) std::rethrow_exception(failure);
    if (found.failed) level_.meet();
    return {found.part, found.value};
  }

 private:
  struct Part {
    std::shared_ptr<InputFile> file{};
    std::string array{};
    int surveyor = 0;
    bool is_text = false;
  };

  const Level& level_;
  std::string name_;
  TextOptions options_;
  std::vector<Part> parts_;
  Extent mine_;
  std::vector<TextSample> samples_;
  bool is_sampled_ = false;
};

}  // namespace metamr::detail
