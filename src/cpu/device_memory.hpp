#pragma once

namespace metamr::detail {

/// Whether only a GPU can read `address`. It asks the CUDA driver if the program has loaded one, and loads none.
bool is_device_memory(const void* address);

}  // namespace metamr::detail
