#include <algorithm>
#include <memory>

#include "metamr/data/schema_file.hpp"
#include "metamr/jobs/column_moments.hpp"
#include "metamr/mpi/ranks.hpp"
#include "table.hpp"

namespace metamr::python {
namespace {

using Tensor = nb::ndarray<nb::ro>;

/// Memory of the host or a GPU, from DLPack or the buffer protocol. It keeps its producer's array alive.
struct Array {
  Tensor tensor;

  Index size(std::size_t axis) const { return static_cast<Index>(tensor.shape(axis)); }

  template <class T>
  bool holds() const {
    return tensor.dtype() == nb::dtype<T>();
  }

  /// Without a copy. One dimension is one column.
  template <class T>
  MatrixView<const T> matrix() const {
    if (!holds<T>() || tensor.ndim() < 1 || tensor.ndim() > 2) throw Error{"an array has the wrong type or shape"};
    const Index rows = size(0);
    const Index columns = tensor.ndim() == 2 ? size(1) : 1;
    const Index stride = rows > 1 ? tensor.stride(0) : columns;
    if (rows > 0 && (stride < columns || (columns > 1 && tensor.stride(1) != 1))) {
      throw Error{"an array must be row-major"};
    }
    return {static_cast<const T*>(tensor.data()), rows, columns, stride};
  }

  template <class T>
  View<const T> vector() const {
    const MatrixView<const T> column = matrix<T>();
    if (column.stride() != 1) throw Error{"a vector must be contiguous"};
    return {column.data(), column.rows()};
  }
};

/// With `offsets`, the features are the values of sparse rows.
struct Parts {
  Array x;
  std::optional<Array> y;
  std::optional<Array> weights;
  std::optional<Array> offsets;
  std::optional<Array> indices;
  Index columns = 0;
};

template <class T>
Table::Data borrow_parts(const Level& level, const std::shared_ptr<const Parts>& parts, const Schema& schema) {
  const auto y = parts->y ? parts->y->matrix<T>() : MatrixView<const T>{};
  const auto weights = parts->weights ? parts->weights->vector<T>() : View<const T>{};
  if (!parts->offsets || !parts->indices) {
    return borrow(level, Arrays<T>{parts->x.matrix<T>(), y, weights}, schema, parts);
  }
  const View<const Index> offsets = parts->offsets->vector<Index>();
  const View<const ColumnIndex> indices = parts->indices->vector<ColumnIndex>();
  const View<const T> values = parts->x.vector<T>();
  if (offsets.empty() || offsets[0] != 0 || offsets[offsets.size() - 1] > std::min(indices.size(), values.size())) {
    throw Error{"the sparse rows' offsets do not fit their entries"};
  }
  const SparseMatrixView<T> x{{offsets.data(), indices.data(), values.data()}, offsets.size() - 1, parts->columns};
  return borrow_sparse(level, SparseArrays<T>{x, y, weights}, schema, parts);
}

/// Collective over the communicator, if there is one.
Table open_table(const Level& leaf, std::optional<MPI_Fint> communicator, const Schema& schema, Array x,
                 std::optional<Array> y, std::optional<Array> weights, std::optional<Array> offsets,
                 std::optional<Array> indices, Index columns) {
  const auto parts = std::make_shared<const Parts>(
      Parts{std::move(x), std::move(y), std::move(weights), std::move(offsets), std::move(indices), columns});
  const Level level = communicator ? Level{Ranks{MPI_Comm_f2c(*communicator), leaf}} : leaf;
  return {level, level.guard([&] {
            return parts->x.holds<float>() ? borrow_parts<float>(level, parts, schema)
                                           : borrow_parts<double>(level, parts, schema);
          })};
}

void bind_schema(nb::module_& module) {
  using Texts = std::vector<std::string>;
  using Stored = std::tuple<decltype(TensorFile::metadata)>;
  nb::class_<Schema>(module, "Schema")
      .def("__init__",
           [](Schema* self, const Texts& features, const Texts& classes) {
             new (self) Schema{.features = features, .classes = classes, .class_numbers = !classes.empty()};
           })
      .def_ro("features", &Schema::features)
      .def_ro("classes", &Schema::classes)
      .def("__getstate__",
           [](const Schema& schema) {
             TensorFile file{.kind = {}};
             store_schema(schema, file);
             return Stored{file.metadata};
           })
      .def("__setstate__", [](Schema* self, const Stored& stored) {
        new (self) Schema{stored_schema({.kind = {}, .metadata = std::get<0>(stored)})};
      });
}

}  // namespace

void bind_tables(nb::module_& module) {
  bind_schema(module);
  nb::class_<Array>(module, "Array")
      .def("__init__", [](Array* self, const Tensor& tensor) { new (self) Array{tensor}; })
      .def_prop_ro("shape",
                   [](const Array& array) {
                     const std::int64_t* const sizes = array.tensor.shape_ptr();
                     return std::vector<Index>(sizes, sizes + array.tensor.ndim());
                   })
      .def_prop_ro("dtype", [](const Array& array) {
        if (array.holds<float>()) return "float32";
        return array.holds<double>() ? "float64" : "other";
      });
  nb::class_<Table>(module, "Table")
      .def("close", &Table::close, WithoutGil{})
      .def(
          "check_finite",
          [](const Table& table) {
            table.apply([](const Level& level, const auto& data) {
              if (data.rows() > 0) column_moments(level, data);
            });
          },
          WithoutGil{});
  module.def("open_table", open_table, "leaf"_a, "communicator"_a.none(), "schema"_a, "x"_a, "y"_a = nb::none(),
             "weights"_a = nb::none(), "offsets"_a = nb::none(), "indices"_a = nb::none(), "columns"_a = 0,
             WithoutGil{});
}

}  // namespace metamr::python
