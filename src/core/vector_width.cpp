#include "metamr/core/vector_width.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "metamr/core/error.hpp"

namespace metamr {
namespace {

int widest_supported() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? 64 : 32;
#else
  return 16;
#endif
}

int widest_allowed() {
  const char* setting = std::getenv("METAMR_VECTOR_BYTES");
  const std::string_view limit = setting == nullptr || *setting == '\0' ? "64" : setting;
  if (limit == "16") return 16;
  if (limit == "32") return 32;
  if (limit != "64") detail::fail("METAMR_VECTOR_BYTES is '", limit, "', but must be 16, 32 or 64");
  return 64;
}

}  // namespace

int vector_bytes() {
  static const int bytes = std::min(widest_supported(), widest_allowed());
  return bytes;
}

}  // namespace metamr
