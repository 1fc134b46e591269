#pragma once

#include <tuple>

#include "jobs/nmf/packets.hpp"
#include "jobs/nmf/problem.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/core/tuple.hpp"

// What all rows' losses share while the other factor is fixed, laid out for the sweeps.

namespace metamr::nmf {

/// Of a packet of entries.
template <class S>
struct Rates {
  Packet<S> rate;  ///< the relaxation over the curvature
  Packet<S> inverse;
  Packet<S> half_curvature;
};

/// With H fixed, a row's loss is w·gram·w / 2 − w·scores, penalties included.
template <class S>
struct Quadratic {
  MatrixBuffer<S> matrix;  ///< H
  Buffer<S> bias;          ///< −l1
  MatrixBuffer<S> gram;    ///< H·Hᵀ + l2·I as Panels, with each column times its rate
  MatrixBuffer<S> rates;   ///< a row of Rates for each panel

  /// All zeros. The map has `width` scores.
  Quadratic(const Level& level, Index k, Index width, Index columns)
      : matrix(level, width, columns),
        bias(level, width),
        gram(level, Panels<S>::count_for(k), Panels<S>::panel_cells(k)),
        rates(level, gram.rows(), 3 * Packet<S>::length) {}

  auto parts() { return std::tie(matrix, bias, gram, rates); }
  auto view() const { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
  auto view() { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
};

/// For each cell of a Quadratic's gram: fills in all but the matrix.
template <class S>
struct SetQuadratic {
  MatrixView<const double> other_gram;
  Penalty penalty;
  const double* scales;  ///< the factor that it applies to is that of the sweeps times these
  double relaxation;
  double least_curvature;  ///< keeps the rate finite for a component that the other factor does not use
  Tuple<MatrixView<S>, View<S>, MatrixView<S>, MatrixView<S>> to;

  METAMR_HD void operator()(Index cell) const {
    const Index j = cell / other_gram.rows();
    const Index l = cell % other_gram.rows();
    const double diagonal = other_gram[l][l] + penalty.l2 * scales[l] * scales[l];
    const double rate = relaxation / Max<double>{}(diagonal, least_curvature);
    Panels<S>{to[Part<2>{}]}.cell(j, l) = static_cast<S>(rate * (j == l ? diagonal : other_gram[j][l]));
    if (j != l) return;
    to[Part<1>{}][j] = static_cast<S>(-penalty.l1 * scales[j]);
    constexpr int length = Packet<S>::length;
    S* const rates = &to[Part<3>{}][j / length][j % length];
    rates[0] = static_cast<S>(rate);
    rates[length] = static_cast<S>(1 / rate);
    rates[2 * length] = static_cast<S>(diagonal / 2);
  }
};

}  // namespace metamr::nmf
