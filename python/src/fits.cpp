#include <algorithm>

#include "ctrl_c.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/one_versus_rest.hpp"
#include "metamr/jobs/pca.hpp"
#include "table.hpp"

// Each fit returns its model, its report, and whatever else an estimator keeps.

namespace metamr::python {
namespace {

using Numbers = std::vector<double>;

enum class Policy : std::uint8_t { bsp, fsp, async };

/// What all fits are told.
struct Run {
  std::optional<Index> rounds;
  std::optional<double> tolerance;
  Policy policy;
  bool hears_ctrl_c;

  LoopOptions loop() const {
    LoopOptions options{.rounds = rounds, .tolerance = tolerance};
    if (policy == Policy::fsp) options.sync = Fsp{};
    if (policy == Policy::async) options.sync = Async{};
    return options;
  }
};

/// Returns `fit(level, data, options)`, with the run's loop and interrupt flag among the options.
template <class Options, class Fit>
auto run_fit(const Table& table, const Run& run, Options options, const Fit& fit) {
  const CtrlC ctrl_c{run.hears_ctrl_c};
  options.loop = run.loop();
  options.checkpoint.interrupt = ctrl_c.flag();
  return table.apply([&](const Level& level, const auto& data) -> decltype(fit(level, data, options)) {
    return fit(level, data, options);
  });
}

/// An overloaded function as an object, which can be asked what it takes.
#define METAMR_LIFT(call) [](const auto&... arguments) -> decltype(call(arguments...)) { return call(arguments...); }

auto linear(const Table& table, const Run& run, bool is_direct, double l2, bool intercept) {
  const LinearSolver solver = is_direct ? LinearSolver::direct : LinearSolver::gd;
  LinearFit fit =
      run_fit(table, run, LinearOptions{.solver = solver, .l2 = l2, .intercept = intercept}, METAMR_LIFT(fit_linear));
  return std::tuple{std::move(fit.model), fit.report, fit.rank};
}

auto logistic(const Table& table, const Run& run, double l2, bool intercept) {
  LogisticFit fit = run_fit(table, run, LogisticOptions{.l2 = l2, .intercept = intercept}, METAMR_LIFT(fit_logistic));
  return std::tuple{std::move(fit.model), fit.report};
}

auto admm(const Table& table, const Run& run, AdmmLoss loss, double l1, double l2, bool intercept, double scaling) {
  const AdmmOptions options{.loss = loss, .l1 = l1, .l2 = l2, .intercept = intercept, .intercept_scaling = scaling};
  AdmmFit fit = run_fit(table, run, options, METAMR_LIFT(fit_admm));
  return std::tuple{std::move(fit.model), fit.report};
}

auto one_versus_rest(const Table& table, const Run& run, AdmmLoss loss, double l1, double l2, bool intercept,
                     double scaling, const Numbers& class_weights) {
  const AdmmOptions options{.loss = loss, .l1 = l1, .l2 = l2, .intercept = intercept, .intercept_scaling = scaling};
  OneVersusRestFit fit = run_fit(table, run, options, [&](const Level& level, const auto& data, const auto& each) {
    return fit_one_versus_rest(level, data, {each, class_weights});
  });
  return std::tuple{std::move(fit.model), fit.reports};
}

/// How all three clusterings begin.
struct Start {
  Index k;
  KMeansInit init;
  Numbers centers;
  Index restarts;
  std::uint64_t seed;

  template <class Options>
  Options with(Options options) const {
    options.k = k;
    options.init = init;
    options.centers = centers;
    options.restarts = restarts;
    options.seed = seed;
    return options;
  }
};

/// `labels` may be in the host's memory or the level's.
auto kmeans(const Table& table, const Run& run, const Start& start,
            const nb::ndarray<std::int32_t, nb::ndim<1>, nb::c_contig>& labels) {
  const auto fit_and_label = [&]<class T>(const Level& level, const Dataset<T>& data, const KMeansOptions& options) {
    KMeansFit fit = fit_kmeans(level, data, options);
    if (static_cast<Index>(labels.size()) < fit.labels.size()) throw Error{"there is no room for the labels"};
    if (fit.labels.size() > 0) level.backend().copy(labels.data(), fit.labels.data(), fit.labels.bytes());
    level.fence();
    return std::tuple{std::move(fit.model), fit.report, fit.inertia};
  };
  return run_fit(table, run, start.with(KMeansOptions{}), fit_and_label);
}

auto fuzzy(const Table& table, const Run& run, const Start& start, double fuzziness) {
  FuzzyFit fit = run_fit(table, run, start.with(FuzzyOptions{.fuzziness = fuzziness}), METAMR_LIFT(fit_fuzzy));
  return std::tuple{std::move(fit.model), fit.report, fit.distinct_centers};
}

auto mixture(const Table& table, const Run& run, const Start& start, Covariance covariance, double floor) {
  const MixtureOptions options{.covariance = covariance, .variance_floor = floor};
  MixtureFit fit = run_fit(table, run, start.with(options), METAMR_LIFT(fit_mixture));
  return std::tuple{std::move(fit.model), fit.report};
}

auto pca(const Table& table, const Run& run, Index k, std::uint64_t seed) {
  PcaFit fit = run_fit(table, run, PcaOptions{.k = k, .seed = seed}, METAMR_LIFT(fit_pca));
  return std::tuple{std::move(fit.model), fit.report};
}

auto nmf(const Table& table, const Run& run, Index k, double l1, double l2, double components_l1, double components_l2,
         std::uint64_t seed, bool keep_factors) {
  const NmfOptions options{.k = k,
                           .l1 = l1,
                           .l2 = l2,
                           .components_l1 = components_l1,
                           .components_l2 = components_l2,
                           .seed = seed,
                           .keep_factors = keep_factors};
  NmfFit fit = run_fit(table, run, options, METAMR_LIFT(fit_nmf));
  return std::tuple{std::move(fit.model), fit.report, fit.error, std::move(fit.factors)};
}

auto cnn(const Table& table, const Run& run, std::string_view layers, const std::tuple<Index, Index, Index>& sides,
         Index batch, Optimizer optimizer, std::optional<double> rate, double momentum, double weight_decay,
         Schedule schedule, Precision precision, std::uint64_t seed, Index epochs) {
  const CnnOptions options{.layers = parse_layers(layers),
                           .input = std::make_from_tuple<ImageShape>(sides),
                           .batch = batch,
                           .optimizer = optimizer,
                           .rate = rate,
                           .momentum = momentum,
                           .weight_decay = weight_decay,
                           .schedule = schedule,
                           .precision = precision,
                           .seed = seed,
                           .epochs = epochs};
  CnnFit fit = run_fit(table, run, options, METAMR_LIFT(fit_cnn));
  Numbers losses(fit.epochs.size());
  std::ranges::transform(fit.epochs, losses.begin(), [](const Epoch& epoch) { return epoch.training.loss; });
  return std::tuple{std::move(fit.model), fit.report, std::move(losses)};
}

void bind_options(nb::module_& module) {
  nb::enum_<Policy>(module, "Sync").value("bsp", Policy::bsp).value("fsp", Policy::fsp).value("async", Policy::async);
  nb::enum_<KMeansInit>(module, "Init")
      .value("parallel", KMeansInit::parallel)
      .value("random", KMeansInit::random)
      .value("given", KMeansInit::given);
  nb::enum_<Optimizer>(module, "Optimizer").value("adam", Optimizer::adam).value("sgd", Optimizer::sgd);
  nb::enum_<Schedule>(module, "Schedule")
      .value("cosine", Schedule::cosine)
      .value("linear", Schedule::linear)
      .value("constant", Schedule::constant);
  nb::enum_<Precision>(module, "Precision")
      .value("full", Precision::full)
      .value("tf32", Precision::tf32)
      .value("bf16", Precision::bf16);
  nb::class_<Run>(module, "Run")
      .def(nb::init<std::optional<Index>, std::optional<double>, Policy, bool>(), "rounds"_a.none(),
           "tolerance"_a.none(), "sync"_a, "hears_ctrl_c"_a);
  nb::class_<Start>(module, "Start").def(nb::init<Index, KMeansInit, Numbers, Index, std::uint64_t>());
  nb::class_<Report>(module, "Report")
      .def_prop_ro("reason", [](const Report& report) { return to_string(report.reason); })
      .def_ro("rounds", &Report::rounds)
      .def_ro("objective", &Report::objective)
      .def_ro("seconds", &Report::seconds);
}

}  // namespace

void bind_fits(nb::module_& module) {
  bind_options(module);
  module.def("fit_linear", linear, WithoutGil{});
  module.def("fit_logistic", logistic, WithoutGil{});
  module.def("fit_admm", admm, WithoutGil{});
  module.def("fit_one_versus_rest", one_versus_rest, WithoutGil{});
  module.def("fit_kmeans", kmeans, "table"_a, "run"_a, "start"_a, "labels"_a.noconvert(), WithoutGil{});
  module.def("fit_fuzzy", fuzzy, WithoutGil{});
  module.def("fit_mixture", mixture, WithoutGil{});
  module.def("fit_pca", pca, WithoutGil{});
  module.def("fit_nmf", nmf, WithoutGil{});
  module.def("fit_cnn", cnn, "table"_a, "run"_a, "layers"_a, "image_shape"_a, "batch"_a, "optimizer"_a, "rate"_a.none(),
             "momentum"_a, "weight_decay"_a, "schedule"_a, "precision"_a, "seed"_a, "epochs"_a, WithoutGil{});
}

}  // namespace metamr::python
