#include "jobs/kmeans/gpu/row_list.cuh"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_select.cuh>

#include "jobs/kmeans/transfers.hpp"
#include "metamr/cuda/cuda.hpp"

namespace metamr::kmeans::gpu {
namespace {

struct RowAt {
  RowList list;

  METAMR_HD RowId operator()(RowId i) const { return list[i]; }
};

/// A second call for one row would only leave it a smaller margin than it deserves.
struct SpendMargin : Drift {
  __device__ bool operator()(RowId row) const {
    const float drift = __ldg(drifts + __ldg(labels + row));
    const float left = margin_after(__ldg(margins + row), drift, __ldg(&extremes->most_drift));
    margins[row] = left;
    return is_open(left);
  }
};

struct HasOpenLabel {
  const Label* labels;

  METAMR_HD bool operator()(RowId row) const { return labels[row] == open_label; }
};

struct IsRelabelled {
  const Label* labels;
  const Label* before;

  METAMR_HD bool operator()(RowId row) const { return labels[row] != before[row]; }
};

}  // namespace

RowPicker::RowPicker(const DeviceLevel& leaf, Index rows)
    : leaf_(leaf), rows_(leaf, rows, Allocation::scratch), count_(leaf, 1, Allocation::scratch) {}

// As flags, the tests are read with neighbouring lanes on neighbouring rows.
template <class Test>
RowList RowPicker::pick(RowList among, const Test& test) {
  if (among.count == 0) return {};
  const CudaScope cuda{leaf_};
  auto rows = thrust::make_transform_iterator(thrust::counting_iterator<RowId>{0}, RowAt{among});
  std::size_t bytes = 0;
  const auto select = [&](void* scratch, Index count) {
    check_cuda(cub::DeviceSelect::Flagged(scratch, bytes, rows,
                                          thrust::transform_iterator<Test, decltype(rows), bool, bool>{rows, test},
                                          rows_.data(), count_.data(), count, cuda.stream),
               "listing rows");
  };
  select(nullptr, rows_.size());
  if (scratch_.size() < static_cast<Index>(bytes)) scratch_ = {leaf_, static_cast<Index>(bytes), Allocation::scratch};
  select(scratch_.data(), among.count);
  return {rows_.data(), peek(leaf_, count_.data(), 1)[0]};
}

RowList RowPicker::with_spent_margin(RowList among, const Drift& drift) { return pick(among, SpendMargin{drift}); }

RowList RowPicker::with_open_label(RowList among, const Label* labels) { return pick(among, HasOpenLabel{labels}); }

RowList RowPicker::relabelled(RowList among, const Label* labels, const Label* before) {
  return pick(among, IsRelabelled{labels, before});
}

}  // namespace metamr::kmeans::gpu
