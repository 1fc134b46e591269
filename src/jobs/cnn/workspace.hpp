#pragma once

#include <cstdint>
#include <type_traits>

#include "jobs/cnn/row_functors.hpp"
#include "metamr/core/buffer.hpp"

namespace metamr::cnn {

/// Memory that grows on demand, and then loses its content.
template <class T>
class Workspace {
 public:
  T* reserve(const Level& leaf, Index size) {
    if (size > buffer_.size()) {
      buffer_ = {};
      buffer_ = {leaf, size, Allocation::uninitialised};
    }
    return buffer_.data();
  }

  T* data() { return buffer_.data(); }

 private:
  Buffer<T> buffer_;
};

/// Whether products can take a matrix where it lies.
template <class Stored, class T>
bool is_usable(MatrixView<T> matrix) {
  return std::is_same_v<Stored, std::remove_const_t<T>> && matrix.stride() == matrix.columns() &&
         reinterpret_cast<std::uintptr_t>(matrix.data()) % 16 == 0;
}

/// (from - shift) × scale as dense, aligned values of the stored type: the matrix itself, or a copy in `room`.
template <class Operations, class T, class Stored>
const Stored* as_stored(Operations& operations, MatrixView<const T> from, Workspace<Stored>& room, T shift = 0,
                        T scale = 1) {
  if (is_usable<Stored>(from) && shift == 0 && scale == 1) return reinterpret_cast<const Stored*>(from.data());
  const Index size = from.rows() * from.columns();
  const MatrixView<Stored> to{room.reserve(operations.leaf(), size), from.rows(), from.columns()};
  operations.each(size, Convert<T, T, Stored>{from, to, shift, scale});
  return to.data();
}

/// Calls `work`, and makes the leaf wait for what that has queued beside it, even if it throws.
template <class Operations, class Work>
void joined(Operations& operations, const Work& work) {
  try {
    work();
  } catch (...) {
    operations.join();
    throw;
  }
  operations.join();
}

/// Calls `use(V)` with the run of channels that one item of a functor can take.
template <class Operations, class Use>
void with_channel_run(Index channels, const Use& use) {
  channels % Operations::channel_run == 0 ? use(std::integral_constant<int, Operations::channel_run>{})
                                          : use(std::integral_constant<int, 1>{});
}

}  // namespace metamr::cnn
