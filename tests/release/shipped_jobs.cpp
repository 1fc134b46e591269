// Each shipped fit, on data whose answer is known in closed form. The model is saved and loaded before it is used.

#include <metamr/jobs/admm.hpp>
#include <metamr/jobs/cnn.hpp>
#include <metamr/jobs/fuzzy_c_means.hpp>
#include <metamr/jobs/gaussian_mixture.hpp>
#include <metamr/jobs/kmeans.hpp>
#include <metamr/jobs/linear_regression.hpp>
#include <metamr/jobs/logistic_regression.hpp>
#include <metamr/jobs/matrix_product.hpp>
#include <metamr/jobs/split_softmax.hpp>
#include <numbers>

#include "programs.hpp"

namespace release {
namespace {

using metamr::Index;
using metamr::Level;
using Names = std::vector<std::string>;

#ifdef RELEASE_WITH_CUDNN
constexpr bool has_cudnn = true;
#else
constexpr bool has_cudnn = false;
#endif

/// Returns the path.
std::string saved(const Level& cluster, const auto& model, const std::string& kind) {
  std::string path = kind + ".safetensors";
  metamr::save(cluster, model, path);
  return path;
}

std::string line_file(const Level& cluster) { return write_file(cluster, "line.csv", "x,y\n1,13\n2,16\n3,19\n4,22\n"); }

/// The odds of "yes" are 1 to 3 at x = 10, and 3 to 1 at x = 12.
std::string answers_file(const Level& cluster) {
  return write_file(cluster, "answers.csv", "x,answer\n10,yes\n10,no\n10,no\n10,no\n12,yes\n12,yes\n12,yes\n12,no\n");
}

/// Two rectangles of 2 by 4, around (1, 2) and (101, 52).
metamr::Dataset<double> rectangles(const Level& cluster) {
  const std::string text = "a,b\n0,0\n2,0\n0,4\n2,4\n100,50\n102,50\n100,54\n102,54\n";
  return metamr::load<double>(cluster, write_file(cluster, "rectangles.csv", text), {.has_targets = false});
}

const std::vector<double> rectangle_of_row{0, 0, 0, 0, 1, 1, 1, 1};

void columns_and_classes(const Level& cluster) {
  const std::string path = write_file(cluster, "trees.csv", "tree,id,x,w\noak,7,1.5,2\nash,9,2.5,1\nelm,4,3.5,3\n");
  const auto data =
      metamr::load<double>(cluster, path, {.targets = {"tree"}, .weights = "w", .ignore = {1}, .one_hot = true});
  check("the loaded shape", data.rows() == 3 && data.columns() == 1 && data.targets() == 3);
  check("the loaded names",
        data.schema().features == Names{"x"} && data.schema().classes == Names{"ash", "elm", "oak"});
  const metamr::GatheredRows<double> all = metamr::gather(cluster, data);
  if (cluster.rank() > 0) return;
  check_all_near("the loaded features", all.x, {1.5, 2.5, 3.5});
  check_all_near("one-hot targets", all.y, {0, 0, 1, 1, 0, 0, 0, 1, 0});
  check_all_near("the loaded weights", all.weights, {2, 1, 3});
}

void linear_regression(const Level& cluster) {
  const auto data = metamr::load<double>(cluster, write_file(cluster, "raised.csv", plane(5)));
  for (const auto solver : {metamr::LinearSolver::direct, metamr::LinearSolver::gd, metamr::LinearSolver::sgd}) {
    const metamr::LinearFit fit = metamr::fit_linear(cluster, data, {.solver = solver, .l2 = 1});
    check("a linear fit converges", fit.report.converged());
    check_all_near("ridge coefficients", fit.model.coefficients, {1, -1.2}, 1e-5);
    check_all_near("a ridge intercept", fit.model.intercept, {5}, 1e-5);
    check_near("a ridge objective", fit.objective, 2.8);
  }

  const auto sparse =
      metamr::load_sparse<double>(cluster, write_file(cluster, "rows.svm", "3 1:1\n1\n-2 2:1\n2 1:2 2:1\n"));
  const metamr::LinearFit descent = metamr::fit_linear(cluster, sparse, {.solver = metamr::LinearSolver::gd});
  check_all_near("coefficients of sparse rows", descent.model.coefficients, {2, -3}, 1e-6);

  const metamr::LinearFit fit = metamr::fit_linear(cluster, metamr::load<double>(cluster, line_file(cluster)));
  check("the direct solver's rank", fit.rank == 1);
  const auto model = metamr::load_linear_model(cluster, saved(cluster, fit.model, metamr::linear_model_kind));
  const auto swapped =
      metamr::load<double>(cluster, write_file(cluster, "swapped.csv", "y,x\n11,0\n39,10\n"), {.like = model.schema});
  check_all_near("linear predictions", metamr::predict(cluster, model, swapped), own_rows(swapped.holding(), {10, 40}));
  check_near("a linear score", metamr::score(cluster, model, swapped).mean_squared_error, 1);
}

void two_classes(const Level& cluster) {
  const auto data = metamr::load<double>(cluster, answers_file(cluster), {.one_hot = true});
  const metamr::LogisticFit fit = metamr::fit_logistic(cluster, data);
  check("a logistic fit converges", fit.report.converged());
  const auto model = metamr::load_logistic_model(cluster, saved(cluster, fit.model, metamr::logistic_model_kind));
  check("a model keeps its classes", model.schema.classes == Names{"no", "yes"});
  check_all_near("the log-odds' slope", model.coefficients, {std::log(3.0)}, 1e-5);
  check_all_near("logistic predictions", metamr::predict(cluster, model, data),
                 own_rows(data.holding(), {0, 0, 0, 0, 1, 1, 1, 1}));
  const metamr::LogisticScore score = metamr::score(cluster, model, data);
  check_near("a logistic loss", score.loss, -0.25 * std::log(0.25) - 0.75 * std::log(0.75));
  check_near("a logistic accuracy", score.accuracy, 0.75);
}

void three_classes(const Level& cluster) {
  // With a weight for each of the two groups of rows, the probabilities are the groups' own shares.
  const std::string path = write_file(cluster, "three.csv", "x,y\n0,0\n0,0\n0,1\n0,2\n1,0\n1,1\n1,2\n1,2\n");
  std::vector<double> shares;
  for (int row = 0; row < 8; ++row) shares.insert(shares.end(), {row < 4 ? 0.5 : 0.25, 0.25, row < 4 ? 0.25 : 0.5});

  const auto sparse = metamr::load_sparse<double>(cluster, path, {.one_hot = true});
  const metamr::LogisticModel model = metamr::fit_logistic(cluster, sparse).model;
  check_all_near("a softmax on sparse rows", metamr::probabilities(cluster, model, sparse),
                 own_rows(sparse.holding(), shares, 3), 1e-5);

  const metamr::RankGrid grid{cluster, cluster.ranks()};
  const auto numbered = grid.in_columns([&](const auto& column) { return metamr::load<double>(column, path); });
  const auto split = metamr::fit_split_softmax(grid, numbered, {.classes = 3});
  const auto dense = metamr::load<double>(cluster, path);
  check_all_near("a softmax on a grid", metamr::probabilities(cluster, metamr::gather(grid, split), dense),
                 own_rows(dense.holding(), shares, 3), 1e-5);
}

void admm(const Level& cluster) {
  const auto line = metamr::load<double>(cluster, line_file(cluster));
  const metamr::AdmmFit lasso = metamr::fit_admm(cluster, line, {.l1 = 1.25});
  check("ADMM converges", lasso.report.converged());
  const auto model = metamr::load_admm_model(cluster, saved(cluster, lasso.model, metamr::admm_model_kind));
  check_all_near("a lasso's scores", metamr::predict(cluster, model, line),
                 own_rows(line.holding(), {14.5, 16.5, 18.5, 20.5}), 1e-6);
  check_near("a lasso's loss", metamr::score(cluster, model, line).loss, 0.625, 1e-5);
  check("a lasso's zeros are exact", metamr::fit_admm(cluster, line, {.l1 = 4}).model.coefficients.at(0) == 0);

  const auto answers = metamr::load<double>(cluster, answers_file(cluster), {.one_hot = true});
  const auto logistic = metamr::fit_admm(cluster, answers, {.loss = metamr::AdmmLoss::logistic});
  check_all_near("ADMM's log-odds", logistic.model.coefficients, {std::log(3.0)}, 1e-5);
  const auto svm = metamr::fit_admm(cluster, answers, {.loss = metamr::AdmmLoss::hinge, .l2 = 0.1});
  check_near("an SVM's objective", svm.objective, 0.55, 1e-5);
  check_near("an SVM's accuracy", svm.accuracy, 0.75);
}

void kmeans(const Level& cluster) {
  const auto data = rectangles(cluster);
  const metamr::KMeansFit seeded = metamr::fit_kmeans(cluster, data, {.k = 2, .restarts = 3});
  check_near("the inertia from seeded starts", seeded.inertia, 40);

  const metamr::KMeansFit fit =
      metamr::fit_kmeans(cluster, data, {.k = 2, .init = metamr::KMeansInit::given, .centers = {0, 0, 90, 60}});
  check_all_near("a fit's labels", fit.labels.to_vector(), own_rows(data.holding(), rectangle_of_row));
  const auto model = metamr::load_kmeans_model(cluster, saved(cluster, fit.model, metamr::kmeans_model_kind));
  check_all_near("k-means' centres", model.centers, {1, 2, 101, 52});
  check_all_near("k-means' labels", metamr::predict(cluster, model, data), own_rows(data.holding(), rectangle_of_row));
  check_all_near("k-means' sizes", metamr::score(cluster, model, data).sizes, {4, 4});
}

void mixture(const Level& cluster, metamr::Covariance covariance, const std::vector<double>& covariances) {
  const auto data = rectangles(cluster);
  const metamr::MixtureFit fit = metamr::fit_mixture(cluster, data,
                                                     {.k = 2,
                                                      .covariance = covariance,
                                                      .init = metamr::KMeansInit::given,
                                                      .centers = {1, 2, 101, 52},
                                                      .variance_floor = 1e-12});
  const auto model = metamr::load_mixture_model(cluster, saved(cluster, fit.model, metamr::mixture_model_kind));
  check_all_near("a mixture's weights", model.weights, {0.5, 0.5}, 1e-6);
  check_all_near("a mixture's centres", model.centers, {1, 2, 101, 52}, 1e-6);
  check_all_near("a mixture's covariances", model.covariances, covariances, 1e-6);
  check_near("a log-likelihood", metamr::score(cluster, model, data).objective, -std::log(8 * std::numbers::pi) - 1,
             1e-6);
  check_all_near("a mixture's labels", metamr::predict(cluster, model, data),
                 own_rows(data.holding(), rectangle_of_row));
  check_all_near("a mixture's memberships", metamr::memberships(cluster, model, data),
                 own_rows(data.holding(), {1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1}, 2));
}

void fuzzy_c_means(const Level& cluster) {
  // At this fuzziness and distance, a row's share in the far cluster is below 1e-16.
  const auto data = rectangles(cluster);
  const metamr::FuzzyFit fit = metamr::fit_fuzzy(
      cluster, data, {.k = 2, .fuzziness = 1.2, .init = metamr::KMeansInit::given, .centers = {5, 5, 90, 60}});
  const auto model = metamr::load_fuzzy_model(cluster, saved(cluster, fit.model, metamr::fuzzy_model_kind));
  check_all_near("fuzzy centres", model.centers, {1, 2, 101, 52}, 1e-6);
  check_near("a fuzzy objective", metamr::score(cluster, model, data).objective, 40, 1e-6);
  check_all_near("fuzzy labels", metamr::predict(cluster, model, data), own_rows(data.holding(), rectangle_of_row));

  const auto between =
      metamr::load<double>(cluster, write_file(cluster, "between.csv", "a,b\n51,27\n"), {.has_targets = false});
  check_all_near("fuzzy memberships", metamr::memberships(cluster, model, between),
                 own_rows(between.holding(), {0.5, 0.5}, 2), 1e-6);
}

void network(const Level& cluster) {
  std::string text;
  std::vector<double> classes;
  for (int image = 0; image < 24; ++image) {
    const bool is_down = image % 2 == 1;
    for (int pixel = 0; pixel < 16; ++pixel)
      text += (is_down ? pixel % 4 : pixel / 4) == image / 2 % 4 ? "200," : "10,";
    text += is_down ? "down\n" : "across\n";
    classes.push_back(is_down ? 1 : 0);
  }
  const auto data = metamr::load<float>(cluster, write_file(cluster, "strokes.csv", text),
                                        {.one_hot = true, .header = metamr::HeaderLine::absent});
  const auto layers = metamr::parse_layers("conv 8 3 pad=same, relu, maxpool 2, dense");
  const metamr::CnnFit fit =
      metamr::fit_cnn(cluster, data, {.layers = layers, .batch = 12, .rate = 0.05, .epochs = 20});
  check("a network reports each epoch", fit.epochs.size() == 20);
  const auto model = metamr::load_cnn_model(cluster, saved(cluster, fit.model, metamr::cnn_model_kind));
  check_all_near("a network's classes", metamr::predict(cluster, model, data), own_rows(data.holding(), classes));
  check_near("a network's accuracy", metamr::score(cluster, model, data).accuracy, 1, 1e-6);
  check("a network's probabilities", std::ssize(metamr::probabilities(cluster, model, data)) == 2 * data.local_rows());
}

void matrix_product(const Level& cluster) {
  // In a grid of one column, rank r has the row (r + 1, r + 2, ...) of A, the row (1, r) of B, and a row of C.
  const metamr::RankGrid grid{cluster, 1};
  const Index ranks = cluster.ranks();
  std::vector<double> row;
  std::vector<double> expected(2);
  for (int r = 0; r < ranks; ++r) {
    row.push_back(cluster.rank() + r + 1);
    expected[0] += row.back();
    expected[1] += row.back() * r;
  }
  const metamr::Buffer<double> a{cluster, row};
  const metamr::Buffer<double> b{cluster, std::vector<double>{1, static_cast<double>(cluster.rank())}};
  metamr::Buffer<double> c{cluster, 2};
  metamr::multiply(grid, {a.data(), 1, ranks}, {b.data(), 1, 2}, metamr::MatrixView<double>{c.data(), 1, 2});
  check_all_near("a matrix product", c.to_vector(), expected);
}

}  // namespace

void run_shipped_jobs(const Level& cluster) {
  columns_and_classes(cluster);
  linear_regression(cluster);
  two_classes(cluster);
  three_classes(cluster);
  admm(cluster);
  kmeans(cluster);
  mixture(cluster, metamr::Covariance::diagonal, {1, 4, 1, 4});
  mixture(cluster, metamr::Covariance::full, {1, 0, 0, 4, 1, 0, 0, 4});
  fuzzy_c_means(cluster);
  if (has_cudnn || cluster.space() == metamr::Space::host) network(cluster);
  matrix_product(cluster);
}

}  // namespace release
