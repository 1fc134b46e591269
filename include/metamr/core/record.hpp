#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include "metamr/core/level.hpp"
#include "metamr/core/sparse.hpp"
#include "metamr/core/view.hpp"
#include "metamr/detail/job/record_state.hpp"

namespace metamr {

template <class Lanes, class S, class Reduce>
class MatrixTeam;

/// One record of a table. In a team map `x` is a row expression spread over the team's lanes.
template <class T, class Features = View<const T>>
class Row {
 public:
  using value_type = T;

  Row() = default;

  METAMR_INLINE Row(Index among_all, Index in_shard, const Features& features, T target, View<const T> all_targets,
                    T own_weight, const detail::RecordState& states = {})
      : index(among_all),
        position(in_shard),
        x(features),
        y(target),
        targets(all_targets),
        weight(own_weight),
        state_(states.at(in_shard)),
        guard_(states.guard) {}

  /// This record's values in the PerRecord<U> that its rows are attached to. Without such a one, the job throws.
  template <class U>
  METAMR_INLINE U* state() const {
    const bool is_attached = guard_.type == detail::type_tag<std::remove_cv_t<U>>;
    return reinterpret_cast<U*>(is_attached ? state_ : guard_.refuse());
  }

  Index index;     ///< among the records of all ranks
  Index position;  ///< within this rank's shard: where per-record output belongs
  Features x;
  T y;  ///< the first target, or 0 without one
  View<const T> targets;
  T weight;  ///< 1 without weights

 private:
  template <class Lanes, class S, class Reduce>
  friend class MatrixTeam;

  std::byte* state_ = nullptr;
  detail::StateGuard guard_{};
};

namespace detail {

class BlockStore;

}  // namespace detail

/// A block of rows in a level's memory. It owns nothing. `store` and `state` are opaque handles: to derive other rows,
/// copy these and change the fields that differ.
template <class T, class Matrix = MatrixView<const T>>
struct Rows {
  using value_type = T;
  using Record = Row<T, decltype(std::declval<Matrix>()[0])>;

  Matrix x;
  MatrixView<const T> y;  ///< has no columns without targets
  const T* weights = nullptr;
  Index shard_index = 0;             ///< the global index of the shard's first record
  Index first_position = 0;          ///< of this block within the shard
  const Index* positions = nullptr;  ///< of each row from there, if the block was gathered
  Index index_step = 1;              ///< between the shard's global indices: above 1 in a round-robin partition
  /// Set if the features stream through the level. Then `x` has only its shape: read them by `for_each_block`.
  const detail::BlockStore* store = nullptr;
  detail::RecordState state{};  ///< what `PerRecord::attach` sets, and `Row::state` reads
  /// In a loop that goes block by block, a place on the host for what a tile map keeps about this very block.
  /// It is empty again once the block is cut or moves, and null in a slice or in a tile that is less than the block.
  std::shared_ptr<void>* memo = nullptr;

  METAMR_INLINE bool streams() const { return store != nullptr; }

  /// The global indices of rows that were not gathered.
  METAMR_INLINE Holding holding() const { return {index_at(first_position), size(), index_step}; }
  METAMR_INLINE Index index_at(Index position) const { return shard_index + position * index_step; }

  METAMR_INLINE Index size() const { return x.rows(); }

  METAMR_INLINE Index position_of(Index i) const { return first_position + (positions != nullptr ? positions[i] : i); }

  METAMR_INLINE Record operator[](Index i) const {
    const Index position = position_of(i);
    const T target = y.columns() > 0 ? y[i][0] : T{};
    return {index_at(position), position, x[i], target, y[i], weights != nullptr ? weights[i] : T{1}, state};
  }

  METAMR_HD Rows slice(Extent rows) const {
    return {x.slice(rows),
            y.slice(rows),
            weights != nullptr ? weights + rows.first : nullptr,
            shard_index,
            first_position + (positions != nullptr ? 0 : rows.first),
            positions != nullptr ? positions + rows.first : nullptr,
            index_step,
            store,
            state};
  }

  /// The same rows with every target 0.
  Rows without_targets() const {
    Rows rows = *this;
    rows.y = {nullptr, size(), 0};
    return rows;
  }

  const Rows& records(const Level& /*level*/) const { return *this; }
};

template <class T>
using SparseRows = Rows<T, SparseMatrixView<T>>;

/// A block of records that are just their own global indices, and are never stored.
struct Indices {
  Extent extent;

  METAMR_INLINE Index size() const { return extent.count; }
  METAMR_INLINE Index operator[](Index i) const { return extent.first + i; }
  METAMR_HD Indices slice(Extent part) const { return {{extent.first + part.first, part.count}}; }
  const Indices& records(const Level& /*level*/) const { return *this; }
};

/// A block of records that are the values of a random-access iterator, a Thrust one included.
template <class Iterator>
struct Elements {
  using value_type = typename std::iterator_traits<Iterator>::value_type;

  Iterator first;
  Index count = 0;

  METAMR_INLINE Index size() const { return count; }

  METAMR_HOST_CALLS_ALLOWED
  METAMR_INLINE value_type operator[](Index i) const { return first[i]; }

  Elements slice(Extent part) const { return {first + part.first, part.count}; }
  const Elements& records(const Level& /*level*/) const { return *this; }
};

/// Something that gives this rank's block of records for a level.
template <class Data>
concept RecordSource = requires(const Data& data, const Level& level) {
  { data.records(level).size() } -> std::convertible_to<Index>;
  data.records(level)[0];
};

namespace detail {

template <class Records>
inline constexpr bool is_rows = false;

template <class T>
inline constexpr bool is_rows<Rows<T>> = true;

template <class Records>
inline constexpr bool is_sparse_rows = false;

template <class T>
inline constexpr bool is_sparse_rows<SparseRows<T>> = true;

/// The records as a map on this level gets them: rows on a GPU learn where to report a misuse of their state.
template <Space S, class Records>
decltype(auto) guarded(const LevelIn<S>& level, const Records& records) {
  if constexpr (is_rows<Records> || is_sparse_rows<Records>) {
    if (records.state.data != nullptr && records.state.space != S) {
      fail("the rows' PerRecord was allocated on another kind of level");
    }
    Records rows = records;
    if constexpr (S == Space::device) rows.state.guard.box = detail::runtime_of(level).fault_box();
    return rows;
  } else {
    return records;
  }
}

/// The length of a record's features, by which teams and threads are sized: 0 unless the records are rows.
/// A sparse entry costs as much as several dense ones, and a team for sparse rows stays within a warp.
template <class Records>
Index feature_count(const Records& records) {
  if constexpr (is_rows<Records>) return records.x.columns();
  if constexpr (is_sparse_rows<Records>) return lesser<Index>(4 * records.x.stored() / (records.size() + 1) + 1, 256);
  return 0;
}

}  // namespace detail
}  // namespace metamr
