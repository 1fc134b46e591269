#pragma once

#include "metamr/data/dataset.hpp"
#include "metamr/data/tensor_file.hpp"

// How any kind of model keeps the schema of its training data. All calls are local.

namespace metamr {

/// Adds each list that is not empty to the metadata, as a JSON array. Throws if a name is not UTF-8.
void store_schema(const Schema& schema, TensorFile& file);

/// Throws if a list is malformed.
Schema stored_schema(const TensorFile& file);

/// Throws unless each list is empty or fits a model of this many features and targets.
void check_schema(const Schema& schema, Index features, Index targets);

}  // namespace metamr
