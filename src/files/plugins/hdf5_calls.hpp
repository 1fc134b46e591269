#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "metamr/core/error.hpp"

// HDF5's C interface, with ownership and exceptions.

namespace metamr::detail {

/// Held around all calls: HDF5 is seldom built for threads, and would print its errors.
class Hdf5Turn {
 public:
  Hdf5Turn() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Turn(const Hdf5Turn&) = delete;
  Hdf5Turn& operator=(const Hdf5Turn&) = delete;
  ~Hdf5Turn() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static inline std::recursive_mutex mutex;
  std::lock_guard<std::recursive_mutex> lock_{mutex};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Throws the innermost cause if a call has failed.
template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  std::string cause = "no detail";
  const auto note = [](unsigned depth, const H5E_error2_t* error, void* to) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(to) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note, &cause);
  throw Error{cause};
}

/// Owns any kind of identifier.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Handle() {
    const Hdf5Turn turn;
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

inline bool is_data_set(hid_t file, const char* name) {
  const hid_t object = H5Oopen(file, name, H5P_DEFAULT);
  return object >= 0 && H5Iget_type(Handle{object}) == H5I_DATASET;
}

/// `get` is one of HDF5's calls that take a buffer and its size last, and return the text's length.
template <class Get, class... Arguments>
std::string text_from(const Get& get, Arguments... arguments) {
  std::string result(checked(get(arguments..., nullptr, 0)), '\0');
  checked(get(arguments..., result.data(), result.size() + 1));
  return result;
}

}  // namespace metamr::detail
