#pragma once

#include <map>

#include "cli/job_flags.hpp"

// Each subcommand's own options.

namespace metamr::cli {

inline void add_options(CLI::App& app, LinregCommand& command) {
  const OptionGroup group{app, "Options"};
  LinearOptions& linear = command.linear;
  group.choice<LinearSolver>("--solver", linear.solver,
                             {{"direct", LinearSolver::direct}, {"gd", LinearSolver::gd}, {"sgd", LinearSolver::sgd}},
                             "Exact, a pass a round, or mini-batches (direct)");
  group.number("--l2", "A", linear.l2, 0.0, "Ridge penalty: adds A/2 times the squared coefficients (0)");
  group.flag("--no-intercept", linear.intercept, false, "Fit through the origin");
  group.flag("--one-hot", command.one_hot, true, "The target holds class labels: fit a column for each class");
  group.number("--batch", "N", linear.batch, Index{1}, "Rows in a step of sgd, over all ranks (by the row count)");
  command.job.default_limits = LinearOptions::default_limits;
  add_job_with_targets(app, command.job);
}

inline void add_options(CLI::App& app, LogregCommand& command) {
  const OptionGroup group{app, "Options"};
  group.number("--l2", "A", command.logistic.l2, 0.0, "Penalty: adds A/2 times the squared coefficients (0)");
  group.flag("--no-intercept", command.logistic.intercept, false, "Fit without one");
  command.job.default_limits = LogisticOptions::default_limits;
  add_job_with_targets(app, command.job);
}

inline void add_options(CLI::App& app, AdmmCommand& command) {
  const OptionGroup group{app, "Options"};
  AdmmOptions& admm = command.admm;
  group.choice<AdmmLoss>("--loss", admm.loss,
                         {{"squared", AdmmLoss::squared},
                          {"logistic", AdmmLoss::logistic},
                          {"hinge", AdmmLoss::hinge},
                          {"squared_hinge", AdmmLoss::squared_hinge}},
                         "Regression, or two classes by logistic regression or a linear SVM (squared)");
  group.number("--l1", "A", admm.l1, 0.0, "Penalty: adds A times the coefficients' magnitudes (0)");
  group.number("--l2", "A", admm.l2, 0.0, "Penalty: adds A/2 times the squared coefficients (0)");
  group.flag("--no-intercept", admm.intercept, false, "Fit without one");
  group.number("--rho", "R", admm.rho, 1e-12, "The first pull toward the consensus, for standardised columns (0.25)",
               1e12);
  group.flag("--fixed-rho", admm.adapts_rho, false, "Keep it, instead of balancing the residuals");
  group.number("--relaxation", "A", admm.relaxation, 0.01, "Over-relaxation (1.6)", 1.99);
  group.number("--abs-tol", "T", admm.absolute_tolerance, 0.0, "What a residual may have beside --tol (1e-10)");
  command.job.default_limits = AdmmOptions::default_limits;
  command.job.takes_fsp = false;
  add_job_with_targets(app, command.job);
  app.get_option("--tol")->description("Stop at these relative primal and dual residuals (1e-07)");
}

template <class Options>
void add_clustering(CLI::App& app, ClusteringCommand<Options>& command) {
  const OptionGroup group{app, "Options"};
  Options& options = command.options;
  group.number("-k,--clusters", "K", options.k, Index{1}, "Clusters")->required();
  group.value("--init", "parallel|random|first|FILE",
              "Start by k-means||, random rows, the first rows, or a file's centres (parallel)",
              "parallel, random, first or a path", [&command, &options](const std::string& text) {
                const std::map<std::string, KMeansInit> named{
                    {"parallel", KMeansInit::parallel}, {"random", KMeansInit::random}, {"first", KMeansInit::first}};
                options.init = named.contains(text) ? named.at(text) : KMeansInit::given;
                if (!named.contains(text)) command.start = text;
                return true;
              });
  group.number("--restarts", "N", options.restarts, Index{1}, "Fits from different starts; the best wins (1)");
  command.job.default_limits = Options::default_limits;
  add_job(app, command.job, "Target columns, which are left out");
  OptionGroup{app, "Output"}.path("--labels-out", command.labels_out, "Write each row's cluster, as CSV, .tsv or .npy");
}

inline void add_options(CLI::App& app, GmmCommand& command) {
  add_clustering(app, command);
  const OptionGroup group{app, "Options"};
  group.choice<Covariance>("--covariance", command.options.covariance,
                           {{"diag", Covariance::diagonal}, {"full", Covariance::full}},
                           "A variance for each feature, or a whole matrix (diag)");
  group.number("--variance-floor", "V", command.options.variance_floor, 1e-300,
               "Added to every variance (1e-6, times the column's variance if that is below 1)");
}

inline void add_options(CLI::App& app, FcmCommand& command) {
  add_clustering(app, command);
  OptionGroup{app, "Options"}.number("--fuzziness", "M", command.options.fuzziness, 1.001,
                                     "The nearer to 1, the more like k-means (2)");
}

inline void add_options(CLI::App& app, KMeansCommand& command) {
  command.job.takes_async = false;
  add_clustering(app, command);
  const OptionGroup group{app, "Options"};
  group.flag("--no-skip", command.options.skip, false, "Measure every row in every round; the result is the same");
  const OptionGroup output{app, "Output"};
  CLI::Option* const picture = output.path("--picture", command.picture, "Save the centres as images in one PNG file");
  output.number("--picture-width", "W", command.picture_width, Index{1}, "Features in a line of an image (a square's)")
      ->needs(picture);
}

inline void add_options(CLI::App& app, PcaCommand& command) {
  const OptionGroup group{app, "Options"};
  group.number("-k,--components", "K", command.pca.k, Index{1}, "Components")->required();
  group.choice<PcaSolver>(
      "--solver", command.pca.solver,
      {{"auto", PcaSolver::automatic}, {"covariance", PcaSolver::covariance}, {"subspace", PcaSolver::subspace}},
      "One pass, or a pass a round (auto: subspace for wide or very sparse data)");
  command.job.default_limits = PcaOptions::default_limits;
  add_job(app, command.job, "Target columns, which are left out");
  app.get_option("--tol")->description("Stop at this residual of each component, relative to its variance (1e-08)");
}

inline void add_options(CLI::App& app, NmfCommand& command) {
  const OptionGroup group{app, "Options"};
  NmfOptions& nmf = command.nmf;
  group.number("-k,--components", "K", nmf.k, Index{1}, "Components")->required();
  group.number("--l1", "A", nmf.l1, 0.0, "Penalty: adds A times the mean sum of a row of W and of a column of H (0)");
  group.number("--l2", "A", nmf.l2, 0.0, "Penalty: adds A/2 times the same for their squares (0)");
  group.number("--restarts", "N", nmf.restarts, Index{1}, "Fits from different starts; the best wins (1)");
  command.job.default_limits = NmfOptions::default_limits;
  command.job.takes_async = false;
  add_job(app, command.job, "Target columns, which are left out");
}

/// From HxW or HxWxC.
inline std::optional<ImageShape> shape_in(std::string_view text) {
  int height = 0;
  int width = 0;
  int channels = 1;
  if (!take_number(text, height, 1) || !take_word(text, "x") || !take_number(text, width, 1)) return {};
  if (take_word(text, "x") && !take_number(text, channels, 1)) return {};
  return text.empty() ? std::optional{ImageShape{height, width, channels}} : std::nullopt;
}

inline void add_options(CLI::App& app, CnnCommand& command) {
  const OptionGroup group{app, "Options"};
  CnnOptions& cnn = command.cnn;
  group.value("--layers", "SPEC", detail::text("The network (", default_layers, ")"), "a list of layers",
              [&cnn](const std::string& text) {
                try {
                  cnn.layers = parse_layers(text);
                } catch (const Error& error) {
                  throw CLI::ValidationError{detail::text("--layers: ", error.what())};
                }
                return true;
              });
  group.value("--shape", "HxW[xC]", "Of an image, with a pixel's channels together (a square of 1 or 3 channels)",
              "sides as in 28x28 or 32x32x3", [&cnn](const std::string& text) {
                cnn.input = shape_in(text);
                return cnn.input.has_value();
              });
  group.number("--batch", "N", cnn.batch, Index{1}, "Rows in a step, over all ranks (128)");
  group.choice<Optimizer>("--optimizer", cnn.optimizer, {{"adam", Optimizer::adam}, {"sgd", Optimizer::sgd}},
                          "Adam, or SGD with momentum (adam)");
  group.number("--rate", "R", cnn.rate, 0.0, "The highest learning rate (0.002 for adam, 0.05 for sgd)");
  group.number("--momentum", "M", cnn.momentum, 0.0, "Also Adam's first decay rate (0.9)", 0.9999);
  group.number("--weight-decay", "A", cnn.weight_decay, 0.0, "A step shrinks each parameter by rate times A (0)");
  group.choice<Schedule>("--schedule", cnn.schedule,
                         {{"cosine", Schedule::cosine}, {"linear", Schedule::linear}, {"constant", Schedule::constant}},
                         "How the rate falls over the epochs (cosine)");
  group.choice<Precision>("--precision", cnn.precision,
                          {{"f32", Precision::full}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}},
                          "Of a GPU's products of f32 data (tf32)");
  command.job.default_limits = {.rounds = cnn.epochs};
  command.job.steps_in_rounds = true;
  command.job.takes_async = false;
  add_job_with_targets(app, command.job);
  group.number("--epochs", "N", command.job.loop.rounds, Index{0}, "Passes over the data, each of them a round (10)")
      ->excludes("--max-rounds");
}

inline void add_options(CLI::App& app, PredictCommand& command) {
  const OptionGroup group{app, "Options"};
  group.path("MODEL", command.model, "A model saved with --out")->type_name("")->required();
  add_files(app, command.input, "The rows, with or without their target");
  group.path("--out", command.out, "Write here, as CSV, .tsv or .npy, instead of to standard output");
  add_force(group, command.force);
  group.flag("--shares", command.shares, true, "Write the share of each class or cluster, not the largest one's name");
  add_input(app, command.input, "Target columns, which are left out", "A column of weights, which is left out");
}

inline void add_options(CLI::App& app, GenerateCommand& command) {
  constexpr Index most_rows = Index{1} << 40;
  constexpr Index most_columns = 1'000'000;
  const OptionGroup group{app, "Options"};
  group
      .choice<DataKind>("KIND", command.kind,
                        {{"linear", DataKind::linear},
                         {"regression", DataKind::linear},
                         {"blobs", DataKind::blobs},
                         {"classes", DataKind::classes}},
                        "Features and a linear target (linear, regression); points around centres (blobs); "
                        "the same, and the centre's number (classes)")
      ->required();
  group.number("--rows", "N", command.rows, Index{1}, "Rows (1000)", most_rows);
  group.number("--columns", "N", command.columns, Index{1}, "Features, not counting a target (10)", most_columns);
  group.number("-k,--centers", "K", command.centers, Index{1}, "Centres of blobs and classes (3)", Index{10'000});
  group.number("--noise", "S", command.noise, 0.0, "Standard deviation of the noise (0.1 for linear, else 1)", 1e30);
  group.number("--seed", "S", command.seed, std::uint64_t{0}, "Seed (0)");
  add_dtype(group, command.dtype, "Precision of the values (f64)");
  group.flag("--no-header", command.header, HeaderLine::absent, "Write CSV without a header");
  CLI::Option* const out = group.path("--out", command.out, "A .npy file, or else CSV (CSV on standard output)");
  group.flag("--json", command.json, true, "Print the true coefficients or centres as JSON")->needs(out);
}

inline void add_options(CLI::App& app, InfoCommand& command) {
  OptionGroup{app, "Options"}.flag("--json", command.json, true, "Print one JSON object");
}

}  // namespace metamr::cli
