#pragma once

#include <functional>
#include <memory>
#include <string>

#include "files/csv/csv.hpp"
#include "files/parts.hpp"
#include "metamr/data/load.hpp"

// The content of a file decides its format, not its name.

namespace metamr::detail {

/// Collective, within a guard. For lines that show nothing but a label, the model in the options settles it.
bool holds_libsvm(Parts& parts, const LoadOptions& options);

struct OpenTable {
  std::unique_ptr<Table> table;
  /// Collective, within a guard, and once before any row is read. Finds the rows that this rank will read.
  std::function<void(Extent)> locate;
};

/// Collective, within a guard. For any format but LIBSVM. Counts the rows, of which there is at least one.
/// Throws unless the parts agree in their columns.
OpenTable open_table(Parts input, TextHints hints);

/// Local. For the first 512 bytes of a file that is no array. Throws unless they are text.
void refuse_binary(const std::string& file, std::string_view start);

/// Local. Throws for text such as Matrix Market, ARFF or JSON, unless the options pass over what marks it.
void refuse_foreign_text(const TextSample& sample, const TextOptions& options);

}  // namespace metamr::detail
