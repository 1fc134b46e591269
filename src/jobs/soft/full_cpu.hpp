#pragma once

#include "jobs/soft/mixture.hpp"
#include "jobs/soft/shares.hpp"
#include "metamr/core/record.hpp"

namespace metamr::soft {

/// A full mixture's expectation step on one thread. Adds to each component's weighted sum of the outer products of
/// (x − origin, 1), if `products` has rows, and returns the rows' weighted log-likelihood.
template <class T>
double expect_on_host(const Level& level, const Rows<T>& rows, const Components<const double>& model, Outputs out,
                      MatrixView<double> products);

}  // namespace metamr::soft
