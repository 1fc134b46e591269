#pragma once

#include <cstdint>
#include <memory>

#include "metamr/core/record.hpp"
#include "metamr/core/reduce.hpp"
#include "metamr/core/totals.hpp"

namespace metamr::kmeans {

using Label = std::int32_t;

/// What a cluster holds beside its sum of offsets, or a change of that.
struct Mass {
  double weight = 0;
  double squares = 0;  ///< the weighted sum of squared distances to the cluster's centre
  Index members = 0;   ///< rows of positive weight
  Index arrivals = 0;  ///< of such rows; those that leave do not count

  friend METAMR_INLINE Mass operator+(const Mass& a, const Mass& b) {
    return {a.weight + b.weight, a.squares + b.squares, a.members + b.members, a.arrivals + b.arrivals};
  }
};

/// What a row adds to the cluster that it joins, at this squared distance from the centre.
METAMR_INLINE Mass joining(double weight, double square) {
  const Index counts = weight > 0 ? 1 : 0;
  return {weight, weight * square, counts, counts};
}

METAMR_INLINE Mass leaving(double weight, double square) { return {-weight, -weight * square, weight > 0 ? -1 : 0, 0}; }

/// For each cluster, the weighted sum of its rows' offsets from its centre, and its Mass. Sums of the rows themselves
/// would lose their small differences far from the origin.
using Tally = Several<KeyedSum<double>, KeyedSum<Mass>>;
inline constexpr Part<0> offset_sums{};
inline constexpr Part<1> masses{};

inline Tally tally_of(Index clusters, Index columns) {
  return Tally{KeyedSum<double>{clusters, columns}, KeyedSum<Mass>{clusters}};
}

/// Tallies a shard's rows under their labels faster than a keyed reduce does.
class Recounter {
 public:
  virtual ~Recounter() = default;

  /// Queues adding all rows to `totals`, which holds zeros, as if they had just arrived at these centres.
  virtual void recount(MatrixView<const double> centers, const Totals<Tally, std::byte>& totals) = 0;
};

/// Keeps one shard's labels while the centres move. Calls are local, and all memory is the leaf's.
///
/// A label is the centre with the least sum of squared differences in double precision, and of equals the first.
/// A row or centre that is not finite gives some label in range.
class Assigner {
 public:
  virtual ~Assigner() = default;

  /// Queues labelling every row. Unless `changes` is null, it holds zeros, and each row whose label changed is taken
  /// out of its old cluster and put into its new one there, with both offsets taken from these centres; in the first
  /// call all rows arrive. The same calls give the same bits, with skipping or without.
  virtual void assign(MatrixView<const double> centers, const Totals<Tally, std::byte>* changes) = 0;

  virtual View<const Label> labels() const = 0;
};

struct AssignerOptions {
  Index clusters = 1;
  bool skip = false;  ///< keep bounds that spare the rows which provably stay, however the centres move
};

struct Points;

/// The rows may be none or stream, and must outlive the result.
std::unique_ptr<Assigner> assigner_for(const Level& leaf, const Points& points, const AssignerOptions& options);

/// The same for rows that are in the leaf's memory, with room beside them.
template <class T>
std::unique_ptr<Assigner> make_assigner(const HostLevel& leaf, const Rows<T>& rows, const AssignerOptions& options);

template <class T>
std::unique_ptr<Assigner> make_assigner(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options);

}  // namespace metamr::kmeans
