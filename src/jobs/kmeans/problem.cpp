#include "jobs/kmeans/stages.hpp"
#include "jobs/model_support.hpp"
#include "metamr/data/load.hpp"

namespace metamr::kmeans {

using detail::fail;

void check_options(Index columns, const KMeansOptions& options) {
  constexpr Index most_clusters = Index{1} << 28;  // a start's candidates, a few for each, must fit 32-bit labels too
  if (columns == 0) fail("there are no feature columns to cluster");
  if (options.k < 1 || options.k > most_clusters) fail("k must be from 1 to ", most_clusters, ", not ", options.k);
  if (options.restarts < 1) fail("a fit needs at least one start, not ", options.restarts);
  if (options.init != KMeansInit::given) {
    if (!options.centers.empty()) fail("centres are given, so init must be KMeansInit::given");
    return;
  }
  if (std::ssize(options.centers) != options.k * columns) {
    fail("the given centres have ", options.centers.size(), " values, not ", options.k, " rows of ", columns);
  }
  if (!detail::all_finite(options.centers)) fail("a given centre is not finite");
}

void check_enough_rows(const Weights& weights, Index k) {
  if (weights.positive >= k) return;
  fail("cannot make ", k, k == 1 ? " cluster" : " clusters", " of ", weights.positive,
       weights.positive == 1 ? " row" : " rows", weights.positive < weights.rows ? " with a weight above 0" : "",
       "; lower k, or give more rows");
}

void check_centers(const std::vector<double>& centers, Index columns) {
  if (columns <= 0 || centers.empty() || std::ssize(centers) % columns != 0) {
    fail("the model's ", centers.size(), " values are no centres of ", columns, " features");
  }
  if (!detail::all_finite(centers)) fail("a centre is not finite");
}

Schema features_of(Schema schema) {
  schema.targets.clear();
  schema.classes.clear();
  for (Index& role : schema.roles) role = role == feature_role ? role : unused_role;
  return schema;
}

}  // namespace metamr::kmeans
