#include "jobs/kmeans/assigner.hpp"

#include <vector>

namespace metamr::kmeans {
namespace {

template <class T>
class CpuAssigner final : public Assigner {
 public:
  explicit CpuAssigner(const Rows<T>& rows) : rows_(rows), labels_(rows.size(), -1) {}

  void assign(MatrixView<const double> centers, const Totals<Tally, std::byte>* changes) override {
    for (Index i = 0; i < rows_.size(); ++i) {
      const Row<T> row = rows_[i];
      const auto square = [&](Index label) {
        double sum = 0;
        for (Index c = 0; c < row.x.size(); ++c) sum += (row.x[c] - centers[label][c]) * (row.x[c] - centers[label][c]);
        return sum;
      };
      const auto move = [&](Label label, double weight, const Mass& mass) {
        for (Index c = 0; c < row.x.size(); ++c) changes->matrix(row_sums)[label][c] += weight * row.x[c];
        Mass& total = changes->matrix(masses)[label][0];
        total = total + mass;
      };
      Label best = 0;
      double least = square(0);
      for (Label label = 1; label < centers.rows(); ++label) {
        if (const double other = square(label); other < least) {
          least = other;
          best = label;
        }
      }
      const Label old = labels_[i];
      labels_[i] = best;
      if (old == best || changes == nullptr) continue;
      if (old >= 0) move(old, -row.weight, leaving(row.weight, square(old)));
      move(best, row.weight, joining(row.weight, least));
    }
  }

  View<const Label> labels() const override { return {labels_.data(), rows_.size()}; }

 private:
  Rows<T> rows_;
  std::vector<Label> labels_;
};

}  // namespace

template <class T>
std::unique_ptr<Assigner> make_assigner(const HostLevel& /*leaf*/, const Rows<T>& rows,
                                        const AssignerOptions& /*options*/) {
  return std::make_unique<CpuAssigner<T>>(rows);
}

template std::unique_ptr<Assigner> make_assigner(const HostLevel&, const Rows<float>&, const AssignerOptions&);
template std::unique_ptr<Assigner> make_assigner(const HostLevel&, const Rows<double>&, const AssignerOptions&);

}  // namespace metamr::kmeans
