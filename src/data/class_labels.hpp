#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr::detail {

/// The class of each row of a shard, noted while the rows are parsed and before all classes are known.
/// Labels that are equal as numbers, such as `1` and `1.0`, are one class.
class ClassLabels {
 public:
  /// With `given` classes, any other label is an error.
  ClassLabels(Index rows, int threads, const std::vector<std::string>& given);

  /// From any thread. The label is `text`, or `number` if that is empty. Throws CellError for `column`.
  void note(int thread, Index position, std::string_view text, double number, Index column);

  /// Collective, within a guard. The classes of all ranks: numbers by value, then text by its bytes.
  std::vector<std::string> agree(const Level& level, const std::string& file);

  /// After `agree`: the position of a row's label among the classes.
  Index class_of(Index position) const { return class_of_id_[ids_[position]]; }

 private:
  using Id = std::uint16_t;
  using Ids = std::unordered_map<std::string, Id>;

  Id id_of(const std::string& name, Index column);

  std::vector<std::string> given_;
  std::vector<Id> ids_;
  std::vector<Ids> spellings_;  // each thread's own, so that a known label takes no lock
  std::mutex mutex_;
  Ids names_;
  std::vector<Index> class_of_id_;
};

}  // namespace metamr::detail
