#include "cli/soft_notices.hpp"

#include "cli/console.hpp"

namespace metamr::cli {
namespace {

void tell_of_idle_restarts(const Level& level, KMeansInit init, Index restarts) {
  if (restarts > 1 && (init == KMeansInit::first || init == KMeansInit::given)) {
    notice(level, "this --init always gives the same start, so there are no restarts");
  }
}

}  // namespace

void give_notices(const Level& level, const MixtureOptions& options, const MixtureFit& /*fit*/) {
  tell_of_idle_restarts(level, options.init, options.restarts);
}

void give_notices(const Level& level, const FuzzyOptions& options, const FuzzyFit& fit) {
  tell_of_idle_restarts(level, options.init, options.restarts);
  if (fit.distinct_centers == fit.model.k()) return;
  notice(level,
         detail::text("centres coincide: the ", fit.model.k(), " lie in ", counted(fit.distinct_centers, "place"),
                      fit.rows_lie_on_centers ? ", as the data has no more distinct rows; lower -k"
                                              : "; a lower --fuzziness parts them"));
}

}  // namespace metamr::cli
