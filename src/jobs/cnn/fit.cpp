#include <cmath>

#include "jobs/algebra/dense.hpp"
#include "jobs/cnn/dispatch.hpp"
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
  if (data.targets() < 2) fail("a classifier needs a target column for each of at least two classes");
  const ImageShape input = options.input.value_or(likely_shape(data.columns()));
  const std::string shape = detail::text(input.height, "x", input.width, "x", input.channels);
  try {
    Network network{input, options.layers, data.targets()};
    if (input.size() != data.columns()) fail("the data has ", data.columns(), " features");
    return network;
  } catch (const Error& error) {
    fail("on images of ", shape, ": ", error.what());
  }
}

}  // namespace

template <class T>
CnnFit fit_cnn(const Level& level, const Dataset<T>& data, const CnnOptions& options, const Dataset<T>* held_out) {
  return level.guard([&, options = detail::with_limits(options)] {
    check_options(options);
    CnnModel model{.network = network_for(data, options), .schema = data.schema()};
    const ImageShape input = model.network.input();
    std::vector<Setting> settings{{"job", "cnn"},
                                  {"layers", to_string(options.layers)},
                                  {"input", detail::text(input.height, "x", input.width)},
                                  {"classes", data.targets()},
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
    model.parameters = model.network.initial_parameters(options.seed);
    const algebra::BlasThreads each_thread_alone{1};
    return cnn::on_typed(level, [&]<Space S>(const LevelIn<S>& on) {
      using Training = cnn::Training<S, T>;
      if (held_out != nullptr) {
        detail::check_count(held_out->columns(), data.columns(), "feature columns");
        detail::check_count(held_out->targets(), data.targets(), "target columns");
        Training::check_values(on, held_out->records(on));
      }
      return Training::train(on, data, held_out, options, settings, model);
    });
  });
}

template CnnFit fit_cnn(const Level&, const Dataset<float>&, const CnnOptions&, const Dataset<float>*);
template CnnFit fit_cnn(const Level&, const Dataset<double>&, const CnnOptions&, const Dataset<double>*);

}  // namespace metamr
