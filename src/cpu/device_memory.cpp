#include "cpu/device_memory.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace metamr::detail {

bool is_device_memory(const void* address) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  if (driver == nullptr) return false;
  // From cuda.h, which a build without CUDA lacks.
  std::array attributes{2, 8};  // the memory's type, and whether it is managed
  constexpr unsigned device_memory = 2;
  // Unlike the call for one attribute, this one takes plain host memory for no error, which tools would report.
  using Query = int (*)(unsigned, int*, void**, std::uintptr_t);
  const auto query = reinterpret_cast<Query>(dlsym(driver, "cuPointerGetAttributes"));
  unsigned type = 0;
  unsigned managed = 0;
  std::array<void*, 2> answers{&type, &managed};
  const bool known =
      query != nullptr && query(2, attributes.data(), answers.data(), reinterpret_cast<std::uintptr_t>(address)) == 0;
  dlclose(driver);
  return known && type == device_memory && managed == 0;
}

}  // namespace metamr::detail
