#include "cuda/kernels.hpp"
#include "metamr/cuda/cuda.hpp"

namespace metamr {

void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that a later, unrelated call does not report it again
  detail::fail("CUDA failed while ", action, ": ", cudaGetErrorString(status));
}

int Cuda::device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::string Cuda::why_unavailable() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) cudaGetLastError();
  if (status == cudaErrorInsufficientDriver) return "no GPU driver, or one too old for this CUDA version";
  if (status != cudaSuccess) return detail::text("no usable GPU (", cudaGetErrorString(status), ")");
  if (count == 0) return "no GPU is visible";
  int major = 0;
  int minor = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0);
#ifdef METAMR_ONLY_HOPPER
  if (10 * major + minor == detail::oldest_architecture()) return {};
#else
  if (10 * major + minor >= detail::oldest_architecture()) return {};
#endif
  if (10 * major + minor < 75) return detail::text("the GPU is sm_", major, minor, ", and metamr needs sm_75 or later");
  return detail::text("this build has no code for the GPU: configure with -DCMAKE_CUDA_ARCHITECTURES=", major, minor);
}

std::string Cuda::describe(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "describing a GPU");
  return detail::text("GPU ", device, ": ", static_cast<const char*>(properties.name), ", sm_", properties.major,
                      properties.minor, ", ", properties.totalGlobalMem >> 30U, " GiB");
}

}  // namespace metamr
