// Compiles as it is, for a CPU or with nvcc for a GPU. Each CASE makes one mistake: see check.cmake.
// functors.hpp is included from the command line, so that it can be precompiled.

void use(const Leaf& level, const Dataset<double>& data, const SparseDataset<double>& sparse, Buffer<double>& w,
         Buffer<float>& floats, Buffer<int>& ints, std::vector<double>& vector) {
  const VectorSum<double> row{2};
#ifdef CASE
  CASE;
#else
  ITERATE(Good{}, ValueMap<Weights>{}, Sum<float>{});
  RUN(ValueMap<Weights, Tuple<int, Index, bool> >{}, Several{Sum<Index>{}, Count{}, Total{}});
  RUN_WITH(0.5, ValueMap<float, float>{}, Total{});
  RUN(PairsMap<int>{}, ByKey<Total>{});
#endif
}
