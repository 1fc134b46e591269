metamr_add_component(data column_major.cpp dataset.cpp partition.cpp shard_matrix.cpp sparse_features.cpp
  staged_copy.cpp streamed_blocks.cpp)
target_link_libraries(metamr_data PUBLIC metamr::core)
