# Files are read and written by the library metamr::data.
target_sources(metamr_data PRIVATE
  class_labels.cpp column_plan.cpp files.cpp foreign_formats.cpp formats.cpp load.cpp name_match.cpp parts.cpp
  sources.cpp text_tables.cpp
  arrays/array_headers.cpp arrays/array_table.cpp arrays/elements.cpp
  containers/containers.cpp containers/npz.cpp containers/plugin_table.cpp
  csv/csv_head.cpp csv/csv_table.cpp csv/dialect.cpp csv/header_line.cpp csv/row_names.cpp
  io/gzip.cpp io/input_file.cpp io/output_file.cpp
  libsvm/libsvm.cpp
  safetensors/schema_file.cpp safetensors/tensor_file.cpp safetensors/tensor_table.cpp
  table/joined_table.cpp
  text/cell_cursor.cpp text/cells.cpp text/encoding.cpp text/line_index.cpp text/lines.cpp text/text_sample.cpp
  text/block_directory.cpp text/unicode.cpp)
target_link_libraries(metamr_data PRIVATE ICU::i18n ICU::uc ZLIB::ZLIB nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_subdirectory(plugins)
