#include <string_view>

#include "metamr/cuda/cuda.hpp"
#include "where.hpp"

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view{argv[1]} == "cuda") {
    if (!metamr::Cuda::why_unavailable().empty()) return 77;
    if (cuda_file_on_gpu() != ran_on_gpu || cuda_object_on_gpu() != ran_on_gpu) return 1;
  }
  for (const auto run : {cxx_file_on_cpu, cuda_file_on_cpu, cxx_object_on_cpu, cuda_object_on_cpu}) {
    if (run() != ran_on_cpu) return 1;
  }
  return 0;
}
