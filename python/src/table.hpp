#pragma once

#include <optional>
#include <variant>

#include "casters.hpp"
#include "metamr/data/dataset.hpp"

namespace metamr::python {

/// A data set on Python's arrays, with the level that it belongs to.
class Table {
 public:
  using Data = std::variant<Dataset<float>, Dataset<double>, SparseDataset<float>, SparseDataset<double>>;

  Table(const Level& level, Data data) : open_(Open{level, std::move(data)}) {}

  /// Returns `work(level, data)`. Throws if that does not take this kind of rows.
  template <class Work>
  auto apply(const Work& work) const {
    using Result = std::invoke_result_t<Work, const Level&, const Dataset<float>&>;
    if (!open_) throw Error{"the table is closed"};
    return std::visit(
        [&]<class Set>(const Set& data) -> Result {
          if constexpr (std::is_invocable_v<Work, const Level&, const Set&>) {
            return work(open_->level, data);
          } else {
            throw Error{"this job takes dense rows only"};
          }
        },
        open_->data);
  }

  /// Collective, so it cannot be left to the garbage collector.
  void close() { open_.reset(); }

 private:
  struct Open {
    Level level;
    Data data;
  };

  std::optional<Open> open_;
};

void bind_levels(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_labels(nb::module_& module);
void bind_models(nb::module_& module);
void bind_fits(nb::module_& module);

}  // namespace metamr::python
