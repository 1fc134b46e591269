if(NOT TARGET metamr_cli)
  return()
endif()
find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)

# This program starts mpiexec itself, so it does not run under it.
add_executable(test_command admm_test.cpp cnn_test.cpp command.cpp factorisation_test.cpp generate_test.cpp
  kmeans_test.cpp library_test.cpp linreg_test.cpp nodes_test.cpp outputs_test.cpp predict_test.cpp recovery_test.cpp
  lost_ranks_test.cpp soft_clustering_test.cpp trace_test.cpp usage_test.cpp)
add_dependencies(test_command metamr_cli)
target_link_libraries(test_command PRIVATE metamr_test_main nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_options(test_command PRIVATE -O0)
list(JOIN MPIEXEC_PREFLAGS " " preflags)
set_source_files_properties(command.cpp PROPERTIES COMPILE_DEFINITIONS
  "METAMR_COMMAND=\"$<TARGET_FILE:metamr_cli>\";METAMR_MPIEXEC=\"${MPIEXEC_EXECUTABLE} ${preflags}\"")
target_compile_definitions(test_command PRIVATE METAMR_READS_HDF5=$<TARGET_EXISTS:metamr_hdf5>)
metamr_warnings(test_command)

foreach(part IN ITEMS admm cnn diabetes factorisation fashion_mnist generate kmeans library linreg outputs predict
    recovery stragglers usage)
  metamr_add_mpi_test(command.${part} cpu 2 test_command [${part}])
endforeach()
metamr_add_mpi_test(command.nodes cpu 3 ${PROJECT_SOURCE_DIR}/scripts/nodes 3 -- $<TARGET_FILE:test_command> [nodes])
set_property(TEST command.nodes APPEND PROPERTY ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} MPIR_CVAR_ENABLE_GPU=0)
metamr_add_ulfm_test(command.lost_ranks 4 $<TARGET_FILE:test_command> [ulfm])
# What becomes of an output file does not depend on the device, and a GPU takes most of a second to open.
set_property(TEST command.outputs APPEND PROPERTY ENVIRONMENT CUDA_VISIBLE_DEVICES=-1 MPIR_CVAR_ENABLE_GPU=0)
