#include "cpu/device_memory.hpp"

#include <dlfcn.h>

#include <cstdint>

namespace metamr::detail {

bool is_device_memory(const void* address) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  if (driver == nullptr) return false;
  // From cuda.h, which a build without CUDA lacks.
  constexpr int memory_type_attribute = 2;
  constexpr int is_managed_attribute = 8;
  constexpr unsigned device_memory = 2;
  using Query = int (*)(void*, int, std::uintptr_t);
  const auto query = reinterpret_cast<Query>(dlsym(driver, "cuPointerGetAttribute"));
  const auto pointer = reinterpret_cast<std::uintptr_t>(address);
  unsigned type = 0;
  unsigned managed = 0;
  const bool known = query != nullptr && query(&type, memory_type_attribute, pointer) == 0 &&
                     query(&managed, is_managed_attribute, pointer) == 0;
  dlclose(driver);
  return known && type == device_memory && managed == 0;
}

}  // namespace metamr::detail
