// Must not compile: each function named below lacks METAMR_HD, and nvcc must name it in an error. See unmarked.cmake.

#include "metamr/core/job.hpp"
#include "metamr/cuda/cuda.cuh"
#ifndef ONE_MAP
#include "metamr/core/pairs_job.hpp"
#include "metamr/iterate/iterate.hpp"
#endif

using namespace metamr;

struct UnmarkedValueMap {
  double operator()(Index) const { return 1; }
};

#ifdef ONE_MAP

void use(const DeviceLevel& level) { MapReduceJob{UnmarkedValueMap{}, Sum<double>{}}.run(level, Indices{}); }

#else

struct UnmarkedTeamMap {
  void operator()(auto& team, Index, const auto&) const { team.emit(1.0); }
};

struct UnmarkedPairsMap {
  void operator()(auto& out, Index) const { out.emit(1, 1.0); }
};

struct UnmarkedUpdate {
  Progress operator()(auto&, const auto&, View<double>, const Round&) const { return {}; }
};

struct UnmarkedOperation : Sum<double> {
  double operator()(double a, double b) const { return a + b; }
};

struct UnmarkedIdentity : Sum<double> {
  double identity() const { return 0; }
};

struct UnmarkedAddend {
  double value;

  UnmarkedAddend operator+(UnmarkedAddend other) const { return {value + other.value}; }
};

struct UnmarkedEach {
  double operator()(double x) const { return x; }
};

struct UnmarkedForEach {
  void operator()(Index) const {}
};

struct UnmarkedIterator {
  using value_type = double;
  using difference_type = Index;
  using pointer = const double*;
  using reference = double;
  using iterator_category = std::random_access_iterator_tag;

  double operator[](Index) const { return 1; }
  UnmarkedIterator operator+(Index) const { return {}; }
};

double unmarked_helper(double x) { return x; }

struct CallsHelper {
  METAMR_HD UnmarkedAddend operator()(auto i) const { return {unmarked_helper(i)}; }
};

struct CallsEach {
  METAMR_HD void operator()(auto& team, Index, const auto& w) const { team.emit(team.sum(each(UnmarkedEach{}, w))); }
};

void use(const DeviceLevel& level, const Indices& data, Buffer<double>& w) {
  MapReduceJob{UnmarkedValueMap{}, UnmarkedOperation{}}.run(level, data);
  MapReduceJob{CallsHelper{}, Sum<UnmarkedAddend>{}}.run(level, data);
  MapReduceJob{CallsEach{}, UnmarkedIdentity{}}.run(level, data, w);
  MapReduceJob{UnmarkedPairsMap{}, ByKey<Sum<double> >{}}.run(level, data);
  MapReduceJob{Identity{}, Sum<double>{}}.run(level, Elements<UnmarkedIterator>{});
  for_each(level, 1, UnmarkedForEach{});
  iterate(level, MapReduceJob{UnmarkedTeamMap{}, Sum<double>{}}, data, w, UnmarkedUpdate{});
}

#endif
