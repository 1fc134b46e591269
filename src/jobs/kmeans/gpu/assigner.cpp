#include "jobs/kmeans/gpu/assigners.hpp"

namespace metamr::kmeans {
namespace {

struct NoRows final : Assigner {
  void assign(MatrixView<const double> /*centers*/, const Totals<Tally, std::byte>* /*changes*/) override {}
  View<const Label> labels() const override { return {}; }
};

}  // namespace

template <class T>
std::unique_ptr<Assigner> make_assigner(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options) {
  if (rows.size() == 0) return std::make_unique<NoRows>();
  return gpu::fits_one_pass(options.clusters, rows.x.columns()) ? gpu::make_one_pass(leaf, rows, options)
                                                                : gpu::make_screened(leaf, rows, options);
}

template std::unique_ptr<Assigner> make_assigner(const DeviceLevel&, const Rows<float>&, const AssignerOptions&);
template std::unique_ptr<Assigner> make_assigner(const DeviceLevel&, const Rows<double>&, const AssignerOptions&);

}  // namespace metamr::kmeans
