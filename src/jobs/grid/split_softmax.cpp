#include "metamr/jobs/split_softmax.hpp"

#include <cmath>
#include <numeric>

#include "jobs/algebra/dense.hpp"
#include "jobs/dispatch.hpp"
#include "jobs/grid/softmax_pass.hpp"
#include "jobs/logistic/parameters.hpp"
#include "jobs/model_support.hpp"
#include "jobs/smooth/minimise.hpp"
#include "metamr/core/allreduce.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr {
namespace grid {

/// As an update sees its totals.
struct Sums {
  std::vector<double> all;

  View<const double> value() const { return {all.data(), std::ssize(all)}; }
};

}  // namespace grid

namespace {

using detail::fail;

/// A team for vectors in host memory that are split over a level's ranks.
class SplitTeam : public Team<detail::CpuLanes<16>> {
 public:
  explicit SplitTeam(const Level& ranks) : Team({}), ranks_(ranks) {}

  /// Collective.
  double total(double own) const {
    const std::vector<double> all = all_gather(ranks_, own);
    return std::accumulate(all.begin(), all.end(), 0.0);
  }

  double sum(const auto& row) { return total(Team::sum(row)); }

 private:
  const Level& ranks_;
};

template <class T>
void check(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options) {
  if (data.rows() == 0 || data.columns() == 0) fail("there is no data to fit");
  if (data.targets() != 1) fail("the one target must be the class's number");
  if (options.classes < std::max(grid.columns(), 2))
    fail("there must be two classes, and one for each column of the grid");
  if (!std::isfinite(options.l2) || options.l2 < 0) fail("the l2 penalty must be finite and not negative");
  if (!options.loop.is_exact() || options.loop.in_blocks())
    fail("a split softmax runs under Bsp, with an exact exchange");
  check_agreement(grid.all(), {{"classes", options.classes},
                               {"l2", options.l2},
                               {"intercept", options.intercept},
                               {"columns", data.columns()}});
  grid.in_rows([&](const Level& row) { check_agreement(row, {{"rows of the shard", data.local_rows()}}); });
  grid.in_columns([&](const Level& column) {
    if (column.meet({.records = data.local_rows()}).records != data.rows())
      fail("the data must be made in the grid's columns");
  });
}

}  // namespace

// The loop's own map has nothing to do, as a round exchanges along both axes of the grid.
template <class T>
SplitSoftmaxFit fit_split_softmax(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options) {
  return detail::dispatch(grid.all(), [&, options = detail::with_limits(options)]<Space S>(const LevelIn<S>& level) {
    const Meter meter{level};
    check(grid, data, options);
    const Rows<T>& rows = data.records(level);
    const linear::Moments moments =
        grid.in_columns([&](const Level& column) { return linear::measure_moments(LevelIn<S>{column}, rows); });
    const Extent classes = even_share(options.classes, grid.own_column(), grid.columns());
    const auto frame = logistic::Frame::of<T>(moments, data.columns(), classes.count, options.l2, options.intercept,
                                              options.intercept);
    const Buffer<double> centre{level, frame.centre};
    const Index size = std::ssize(frame.preconditioner);
    const smooth::LbfgsStep<logistic::PenalisedLoss> step{{classes.count * data.columns(), moments.weight, options.l2},
                                                          {{{frame.preconditioner.data(), size}},
                                                           std::log(static_cast<double>(options.classes + 1)),
                                                           linear::rounding_of<double>},
                                                          options.loop.limits().tolerance};

    const HostLevel host{level.over(Cpu{{.threads = 1}})};
    smooth::Search<double> search{host, size};
    const auto allreduce = grid.in_columns(
        [&](const Level& column) { return std::make_shared<Allreduce<double>>(column, 1 + size, ExchangeOptions{}); });
    const algebra::BlasThreads threads{level.threads()};
    const auto round = [&](const auto& /*nothing*/, Buffer<int>& /*state*/, const Round& now) {
      const grid::SoftmaxPart part{classes, options.classes, centre.view(), std::as_const(search).view()};
      grid::Sums sums{grid.in_rows([&](const Level& row) { return grid::softmax_sums(LevelIn<S>{row}, rows, part); })};
      grid.in_columns([&](const Level& /*column*/) { allreduce->sum({sums.all.data(), 1 + size}); });
      return grid.in_rows([&](const Level& row) {
        SplitTeam team{row};
        sums.all[0] = team.total(sums.all[0]);
        return step(team, sums, search.view(), now);
      });
    };
    Buffer<int> no_state;
    const MapReduceJob idle{Tiled{[](const auto& /*tile*/, const auto& /*state*/) {}}, Sum<int>{}};
    SplitSoftmaxFit fit{
        .classes = classes,
        .schema = data.schema(),
        .report = iterate(host, idle, Indices{{0, rows.size()}}, no_state, OnHost{round}, options.loop)};
    LogisticModel model = frame.model_at(search.anchor(host));
    fit.coefficients = std::move(model.coefficients);
    fit.intercept = std::move(model.intercept);
    fit.objective = fit.report.objective;
    meter.cover(fit.report);
    return fit;
  });
}

LogisticModel gather(const RankGrid<>& grid, const SplitSoftmaxFit& fit) {
  return grid.in_rows([&](const Level& row) {
    const auto joined = [&](const std::vector<double>& own) {
      const Placement place = place_in_order(row, std::ssize(own));
      std::vector<double> all(place.total);
      std::ranges::copy(own, all.begin() + place.first);
      detail::merge_bytes(row, all.data(), place.total * Index{sizeof(double)});
      return all;
    };
    LogisticModel model{0, joined(fit.coefficients), joined(fit.intercept), fit.schema};
    model.columns = std::ssize(model.coefficients) / std::max<Index>(std::ssize(model.intercept), 1);
    if (model.intercept.size() != 2) return model;
    std::vector<double>& w = model.coefficients;  // two classes have one row, for the log-odds
    for (Index j = 0; j < model.columns; ++j) w[j] = w[model.columns + j] - w[j];
    w.resize(model.columns);
    model.intercept = {model.intercept[1] - model.intercept[0]};
    return model;
  });
}

template SplitSoftmaxFit fit_split_softmax(const RankGrid<>&, const Dataset<float>&, const SplitSoftmaxOptions&);
template SplitSoftmaxFit fit_split_softmax(const RankGrid<>&, const Dataset<double>&, const SplitSoftmaxOptions&);

}  // namespace metamr
