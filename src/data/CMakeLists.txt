metamr_add_component(data dataset.cpp partition.cpp shard_matrix.cpp
  sparse_features.cpp staged_copy.cpp streamed_blocks.cpp
  load.cpp sources.cpp column_plan.cpp class_labels.cpp formats.cpp joined_table.cpp
  files.cpp input_file.cpp gzip_reader.cpp encoding.cpp array_table.cpp array_headers.cpp elements.cpp
  text_sample.cpp lines.cpp line_index.cpp cells.cpp libsvm.cpp
  csv_table.cpp csv_head.cpp csv_header_line.cpp csv_line.cpp row_names.cpp foreign_formats.cpp
  name_match.cpp output_file.cpp temporary_file.cpp tensor_file.cpp schema_file.cpp)
target_link_libraries(metamr_data PUBLIC metamr::core PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
