#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "jobs/kmeans/row_maps.hpp"
#include "metamr/core/job.hpp"

namespace metamr::kmeans {

/// Gives a row's weight to its nearest centre as a whole number, so that the sums are alike in any order.
struct WeighOwner {
  RowWeights weights;
  const Label* owners;
  double largest_weight;
  double largest_units;

  METAMR_HD KeyValue<Index> operator()(Index i) const {
    const double weight = weights[i];
    const auto units = static_cast<Index>(weight / largest_weight * largest_units);
    return {owners[i], weight > 0 && units == 0 ? 1 : units};
  }
};

/// Each row's nearest among the centres that it has met, and its squared distance from that. Neither depends on how the
/// rows are split. The lists are in the level's memory.
template <Space S>
class Nearest {
 public:
  Nearest(const LevelIn<S>& level, const Points& points)
      : level_(level),
        points_(points),
        owners_(level, points.size(), Allocation::scratch),
        squares_(level, points.size(), Allocation::scratch) {}

  /// Collective. The centres are numbered on from the earlier ones. Returns the rows' weighted squared distances from
  /// these centres alone.
  double meet(MatrixView<const double> centers) {
    const bool needs_labels = centers.rows() > 1 && points_.size() > 0;
    if (needs_labels && std::exchange(assigned_, centers.rows()) != centers.rows()) {
      assigner_.reset();
      assigner_ = assigner_for(level_.local(), points_, {.clusters = centers.rows()});
    }
    if (needs_labels) assigner_->assign(centers, nullptr);
    return measure_distances(level_, points_,
                             {.labelling = {centers, needs_labels ? assigner_->labels().data() : nullptr},
                              .distances = squares_.data(),
                              .owners = owners_.data(),
                              .earlier_centers = static_cast<Label>(std::exchange(count_, count_ + centers.rows()))});
  }

  void forget() { count_ = 0; }

  Index count() const { return count_; }
  const Label* owners() const { return owners_.data(); }
  double* squares() { return squares_.data(); }

  /// Collective. In proportion to the weight of each centre's rows, and at most 1 in all.
  std::vector<double> shares(const WeightSummary& weights) const {
    constexpr int all_bits = 62;
    const int row_bits = all_bits - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(weights.rows)));
    const WeighOwner weigh{points_.weights, owners(), weights.largest, std::ldexp(1.0, row_bits)};
    const auto units = MapReduceJob{weigh, KeyedSum<Index>{count_}}.run(level_, Indices{{0, points_.size()}});
    std::vector<double> found(count_);
    for (Index j = 0; j < count_; ++j) found[j] = std::ldexp(static_cast<double>(units.value()[j][0]), -all_bits);
    return found;
  }

 private:
  const LevelIn<S>& level_;
  Points points_;
  Buffer<Label> owners_;
  Buffer<double> squares_;
  std::unique_ptr<Assigner> assigner_;
  Index assigned_ = 0;  ///< how many centres the assigner takes
  Index count_ = 0;
};

}  // namespace metamr::kmeans
