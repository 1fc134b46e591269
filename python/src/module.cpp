#include "metamr/core/version.hpp"
#include "table.hpp"

NB_MODULE(_core, module) {
  using namespace metamr;
  module.doc() = "The compiled part of metamr. Use the estimators instead.";
  module.attr("version") = detail::text(METAMR_VERSION_MAJOR, '.', METAMR_VERSION_MINOR, '.', METAMR_VERSION_PATCH);
  // Each thread keeps its levels until the process ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OutOfMemory& error) {
      PyErr_Format(PyExc_MemoryError, "%s", error.what());
    } catch (const Error& error) {
      PyErr_Format(PyExc_ValueError, "%s", error.what());
    }
  });
  python::bind_levels(module);
  python::bind_tables(module);
  python::bind_labels(module);
  python::bind_models(module);
  python::bind_fits(module);
}
