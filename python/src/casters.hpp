#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

// Every file of the module gets nanobind from here, so that all convert a type alike.

namespace nanobind::detail {

/// A vector of numbers is a flat NumPy array, not a list. An array of any shape is read in row-major order, and a
/// vector that is returned by value gives the array its memory.
template <class T>
struct FlatArrayCaster {
  using Given = ndarray<const T, c_contig, device::cpu>;
  using Made = ndarray<numpy, T, ndim<1>>;
  NB_TYPE_CASTER(std::vector<T>, const_name("numpy.ndarray"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<Given> given;
    if (!given.from_python(source, flags, cleanup)) return false;
    try {
      value.assign(given.value.data(), given.value.data() + given.value.size());
    } catch (const std::bad_alloc&) {
      return false;
    }
    return true;
  }

  static handle from_cpp(std::vector<T> values, rv_policy /*policy*/, cleanup_list* cleanup) {
    auto* const kept = new std::vector<T>(std::move(values));
    const capsule owner{kept, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); }};
    return make_caster<Made>::from_cpp(Made{kept->data(), {kept->size()}, owner}, rv_policy::reference, cleanup);
  }
};

template <>
struct type_caster<std::vector<double>> : FlatArrayCaster<double> {};

template <>
struct type_caster<std::vector<std::int32_t>> : FlatArrayCaster<std::int32_t> {};

}  // namespace nanobind::detail

namespace metamr::python {

namespace nb = nanobind;
using namespace nanobind::literals;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

}  // namespace metamr::python
