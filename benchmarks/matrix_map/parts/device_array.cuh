#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <vector>

namespace matrix_map {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, value = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

/// Allows `kernel` this much shared memory, and says how many of its blocks the device then runs at once.
template <class Kernel>
int resident_blocks(Kernel kernel, int threads, int shared_bytes) {
  int blocks = 0;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  return blocks * device_attribute(cudaDevAttrMultiProcessorCount);
}

/// Device memory that copies share. It starts as all ones, so that a float that nothing wrote is NaN.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t size) : size_(size) {
    T* data = nullptr;
    check(cudaMalloc(&data, size * sizeof(T) + (size == 0 ? 1 : 0)));
    data_.reset(data, cudaFree);
    poison();
  }

  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(data(), values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  void poison() const { check(cudaMemset(data(), 0xff, size_ * sizeof(T))); }

  std::vector<T> to_host() const {
    std::vector<T> values(size_);
    check(cudaGetLastError());
    check(cudaMemcpy(values.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  std::shared_ptr<T> data_;
  std::size_t size_;
};

}  // namespace matrix_map
