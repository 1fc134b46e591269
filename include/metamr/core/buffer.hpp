#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "metamr/core/level.hpp"
#include "metamr/core/view.hpp"

namespace metamr {

/// How a new buffer gets its memory.
enum class Allocation : std::uint8_t {
  zeroed,
  uninitialised,
  scratch,  ///< uninitialised, from the level's kept pool: for memory that each round needs anew
};

namespace detail {

/// A Buffer's memory. It has no element type, so that it is compiled once.
class OwnedBytes {
 public:
  OwnedBytes() = default;
  OwnedBytes(const Level& level, Index size, Index element_bytes, Allocation allocation);
  OwnedBytes(OwnedBytes&& other) noexcept;
  OwnedBytes& operator=(OwnedBytes&& other) noexcept;
  ~OwnedBytes();

  std::byte* data() const { return block_.get(); }
  bool lives_on(const Level& level) const;

  /// Between this memory and the host's, either way. Blocks.
  void copy(void* to, const void* from, Index bytes) const;

 private:
  struct Release {
    std::shared_ptr<Runtime> backend;
    bool pooled;

    void operator()(std::byte* block) const noexcept;
  };

  Runtime& backend() const { return *block_.get_deleter().backend; }

  std::unique_ptr<std::byte, Release> block_;
};

}  // namespace detail

/// An array that it owns in a level's memory. All calls are local.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>, "a Buffer moves bytes, so its elements must be plain values");

 public:
  using value_type = T;

  Buffer() = default;

  Buffer(const Level& level, Index size, Allocation allocation = Allocation::zeroed)
      : block_(level, size, element_bytes, allocation), size_(size) {}

  /// A copy of host values.
  Buffer(const Level& level, std::span<const T> values)
      : Buffer(level, static_cast<Index>(values.size()), Allocation::uninitialised) {
    assign(values);
  }

  T* data() { return reinterpret_cast<T*>(block_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(block_.data()); }
  Index size() const { return size_; }
  Index bytes() const { return size_ * element_bytes; }
  View<T> view() { return {data(), size_}; }
  View<const T> view() const { return {data(), size_}; }

  /// The memory that holds a loop's state: see `iterate`.
  Buffer& storage() { return *this; }
  const Buffer& storage() const { return *this; }

  /// Overwrites as many elements as there are host values, from `first` on, and keeps the rest. Blocks.
  void assign(std::span<const T> values, Index first = 0) {
    const auto count = static_cast<Index>(values.size());
    if (first < 0 || count > size_ - first) {
      detail::fail(count, " values from position ", first, " do not fit a buffer of ", size_);
    }
    block_.copy(data() + first, values.data(), count * element_bytes);
  }

  /// A host copy, after all queued work. Blocks.
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<std::size_t>(size_));
    block_.copy(values.data(), data(), bytes());
    return values;
  }

  /// Whether work on `level` can use this memory.
  bool lives_on(const Level& level) const { return block_.lives_on(level); }

 private:
  static constexpr Index element_bytes = sizeof(T);

  detail::OwnedBytes block_;
  Index size_ = 0;
};

template <class T>
Buffer(const Level&, const std::vector<T>&) -> Buffer<T>;

}  // namespace metamr
