#pragma once

#include "jobs/soft/diagonal_mixture.hpp"
#include "jobs/soft/full_mixture.hpp"
#include "jobs/soft/fuzzy.hpp"

namespace metamr::soft {

template <Space S, class T>
Report Stages<S, T>::fit_mixture(const LevelIn<S>& level, const Rows<T>& rows, const MixtureShape& shape,
                                 const Floors& floors, double shrinkage, Buffer<double>& numbers,
                                 const Course& course) {
  const double tolerance = course.loop.limits().tolerance;
  if (shape.covariance == Covariance::full) {
    double last_step = 0;
    course.checkpoint.keep_if_saved("last_step", last_step);
    const FullExpectation map{shape, shape.k};
    const OnHost update{FullMaximisation{shape, floors, course.weight, {tolerance, &last_step}}};
    return iterate(level, map.job<S>(), rows, numbers, update, course.loop, course.checkpoint);
  }
  const Buffer<double> floors_on_level{level, floors.values};
  Buffer<double> last_step{level, 1};
  course.checkpoint.keep_if_saved("last_step", last_step);
  const DiagonalExpectation map{shape};
  const DiagonalMaximisation update{
      shape, floors_on_level.view(), shrinkage, course.weight, {tolerance, last_step.data()}};
  return iterate(level, MapReduceJob{map, map.reduce()}, rows, numbers, update, course.loop, course.checkpoint);
}

template <Space S, class T>
double Stages<S, T>::apply_mixture(const LevelIn<S>& level, const Rows<T>& rows, const MixtureShape& shape,
                                   const Buffer<double>& numbers, Outputs out) {
  if (shape.covariance == Covariance::full) {
    const FullExpectation map{shape, 0, out};
    return map.job<S>().run(level, rows, numbers)[Part<0>{}];
  }
  const DiagonalExpectation map{shape, out};
  return MapReduceJob{map, map.reduce()}.run(level, rows, numbers)[Part<0>{}];
}

template <Space S, class T>
Report Stages<S, T>::fit_fuzzy(const LevelIn<S>& level, const Rows<T>& rows, double fuzziness,
                               const Buffer<double>& origins, Buffer<double>& numbers, const Course& course) {
  const FuzzyShares map{fuzziness, {origins.data(), origins.size() / rows.x.columns(), rows.x.columns()}};
  const MoveFuzzyCenters update{map.origins, {course.loop.limits().tolerance, numbers.data() + origins.size()}};
  return iterate(level, MapReduceJob{map, map.reduce()}, rows, numbers, update, course.loop, course.checkpoint);
}

template <Space S, class T>
FuzzySurvey Stages<S, T>::apply_fuzzy(const LevelIn<S>& level, const Rows<T>& rows, double fuzziness,
                                      const Buffer<double>& centers, Outputs out) {
  const FuzzyShares map{fuzziness, {centers.data(), centers.size() / rows.x.columns(), rows.x.columns()}, out};
  const auto totals = MapReduceJob{map, map.reduce()}.run(level, rows, centers);
  FuzzySurvey survey{totals[Part<0>{}], {}};
  for (Index j = 0; j < map.origins.rows(); ++j)
    survey.spreads.push_back(spread_of(totals[Part<3>{}][j][0], totals[Part<4>{}][j][0]));
  return survey;
}

#define METAMR_SOFT_STAGES(S, T) template struct Stages<S, T>

}  // namespace metamr::soft
