#include <algorithm>
#include <cmath>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/cnn/passes.hpp"
#include "jobs/cnn/training.hpp"
#include "jobs/model_support.hpp"

namespace metamr {
namespace {

using detail::fail;

ImageShape likely_shape(Index columns) {
  for (const Index channels : {1, 3}) {
    const Index side = std::llround(std::sqrt(static_cast<double>(columns) / static_cast<double>(channels)));
    if (side * side * channels == columns) return {side, side, channels};
  }
  return {.channels = columns};
}

void check_options(const CnnOptions& options) {
  const auto within = [](double value, double end) { return value >= 0 && value < end; };
  if (options.epochs < 0) fail("training cannot run ", options.epochs, " epochs");
  if (options.batch < 1) fail("a batch needs at least one row, not ", options.batch);
  if (!within(options.rate.value_or(0), HUGE_VAL)) fail("the learning rate must be finite and not negative");
  if (!within(options.momentum, 1)) fail("the momentum must be from 0 to below 1");
  if (!within(options.weight_decay, HUGE_VAL)) fail("the weight decay must be finite and not negative");
}

template <class T>
Network network_for(const Dataset<T>& data, const CnnOptions& options) {
  if (data.rows() == 0 || data.columns() == 0) fail("there is no data to train on");
  if (data.outputs() < 2) fail("a classifier needs a target column for each of at least two classes, or class numbers");
  const ImageShape input = options.input.value_or(likely_shape(data.columns()));
  const std::string shape = detail::text(input.height, "x", input.width, "x", input.channels);
  try {
    Network network{input, options.layers, data.outputs()};
    if (input.size() != data.columns()) fail("the data has ", data.columns(), " features");
    return network;
  } catch (const Error& error) {
    fail("on images of ", shape, ": ", error.what());
  }
}

template <class T>
void require_room(const Level& level, const Dataset<T>& data, const CnnOptions& options, const Network& network,
                  bool has_held_out) {
  constexpr double state = 3;  // the parameters and their two moments
  const bool saves = !options.checkpoint.path.empty() && level.rank() == 0;
  // Of the parameters' size: the state's copy at the end, a checkpoint's, and what a lossy exchange keeps back.
  double vectors = state + (saves ? state : 0) + (options.loop.exchange.is_lossy() ? 3 : 0);
  double bytes = static_cast<double>(network.parameters()) * sizeof(double);
  if (level.space() == Space::host) {
    const double share = std::min(1.0, static_cast<double>(options.batch) / static_cast<double>(data.rows()));
    const auto rows = static_cast<Index>(std::ceil(share * static_cast<double>(data.local_rows())));
    const Index workers = std::clamp<Index>(rows, 1, level.threads());
    const Index judges = has_held_out ? level.threads() : std::clamp<Index>(data.local_rows(), 1, level.threads());
    const Index judged = has_held_out ? cnn::evaluated_rows : divide_up(data.local_rows(), judges);
    const cnn::Plan plan = cnn::plan_of(network);
    vectors += state + 1 + static_cast<double>(workers > 1 ? workers : 0);  // the gradient, and each thread's
    bytes += static_cast<double>(rows) * static_cast<double>(data.columns() + data.targets() + 3) * sizeof(T) +
             static_cast<double>(workers) * cnn::CpuPasses<T>::bytes_of(plan, divide_up(rows, workers), true) +
             static_cast<double>(judges) * cnn::CpuPasses<T>::bytes_of(plan, judged, false);
  } else if (level.ranks() > 1) {
    vectors += 1;  // the staged gradient
  }
  detail::require_bytes(level, bytes + vectors * static_cast<double>(network.parameters()) * sizeof(T),
                        "the network's parameters and working memory",
                        "use smaller layers or batches, or fewer threads or ranks on a node");
}

}  // namespace

template <class T>
CnnFit fit_cnn(const Level& level, const Dataset<T>& data, const CnnOptions& options, const Dataset<T>* held_out) {
  return level.guard([&, options = detail::with_limits(options)] {
    cnn::require_passes(level);
    check_options(options);
    CnnModel model{.network = network_for(data, options), .schema = data.schema()};
    const ImageShape input = model.network.input();
    std::vector<Setting> settings{{"job", "cnn"},
                                  {"layers", to_string(options.layers)},
                                  {"input", detail::text(input.height, "x", input.width)},
                                  {"classes", data.outputs()},
                                  {"batch", options.batch},
                                  {"optimizer", options.optimizer},
                                  {"rate", cnn::rate_of(options)},
                                  {"momentum", options.momentum},
                                  {"weight_decay", options.weight_decay},
                                  {"schedule", options.schedule},
                                  {"seed", options.seed}};
    check_agreement(level, settings);
    check_agreement(level,
                    {{"epochs", options.epochs}, {"sync", options.loop.sync.index()}});  // a resumed run may differ
    settings.emplace_back("precision", options.precision);                               // ranks may differ in it
    require_room(level, data, options, model.network, held_out != nullptr);
    model.parameters = model.network.initial_parameters(options.seed);
    const algebra::BlasThreads each_thread_alone{1};
    if (held_out != nullptr) {
      detail::check_count(held_out->columns(), data.columns(), "feature columns");
      detail::check_count(held_out->outputs(), data.outputs(), "target columns");
    }
    return cnn::train(level, data, held_out, options, settings, std::move(model));
  });
}

template CnnFit fit_cnn(const Level&, const Dataset<float>&, const CnnOptions&, const Dataset<float>*);
template CnnFit fit_cnn(const Level&, const Dataset<double>&, const CnnOptions&, const Dataset<double>*);

}  // namespace metamr
