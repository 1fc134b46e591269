find_package(CLI11 2.1 REQUIRED)
find_package(PNG 1.6.22 REQUIRED)

add_executable(metamr_cli main.cpp command_line.cpp input.cpp job_summary.cpp recovery.cpp results.cpp round_log.cpp
  signal_watch.cpp summary.cpp given_centers.cpp picture.cpp trace_file.cpp
  earlier_rows.cpp npy.cpp output_check.cpp output_format.cpp row_output.cpp
  admm.cpp clustering.cpp cnn.cpp factorisation.cpp generate.cpp info.cpp linreg.cpp logreg.cpp predict.cpp)
set_target_properties(metamr_cli PROPERTIES OUTPUT_NAME metamr
  BUILD_RPATH ${PROJECT_BINARY_DIR}/lib/metamr INSTALL_RPATH $ORIGIN/../lib/metamr)  # for the readers' plug-ins
target_include_directories(metamr_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(metamr_cli PRIVATE metamr::metamr CLI11::CLI11 nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB)
metamr_warnings(metamr_cli)

# CLI11 is slow to optimise, and parsing a command line need not be fast.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
