#pragma once

#include <memory>

#include "metamr/core/record.hpp"

namespace metamr::detail {

/// Sparse rows as a level's jobs read them.
template <class T>
struct SparseFeatures {
  SparseMatrixView<T> view;
  const BlockStore* store = nullptr;
  std::shared_ptr<const void> owner;
};

/// Local and blocking. Checks rows in host or device memory, and keeps them in place if the level reaches them and
/// `always_copy` is false. Otherwise it copies them, and they stream if they do not fit.
template <class T>
SparseFeatures<T> sparse_features(const Level& level, const SparseMatrixView<T>& rows,
                                  std::shared_ptr<const void> owner, bool always_copy);

}  // namespace metamr::detail
