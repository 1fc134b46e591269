find_package(ZLIB REQUIRED)

metamr_add_test(NAME files LEVELS ${METAMR_TEST_LEVELS} LIBRARIES ZLIB::ZLIB SOURCES
  files.cpp array_test.cpp bad_text_test.cpp classes_test.cpp columns_test.cpp csv_test.cpp model_file_test.cpp
  output_file_test.cpp dialect_test.cpp encoding_test.cpp frames_test.cpp limits_test.cpp
  column_major_test.cpp containers_test.cpp parts_test.cpp round_trip_test.cpp sparse_text_test.cpp)
target_include_directories(test_files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_files PRIVATE METAMR_READS_NPZ=$<TARGET_EXISTS:metamr_zip>
  METAMR_READS_HDF5=$<TARGET_EXISTS:metamr_hdf5> METAMR_READS_PARQUET=$<TARGET_EXISTS:metamr_parquet>)
# The code under test is in the libraries, so optimising these files would only slow the build.
target_compile_options(test_files PRIVATE -O0)

foreach(ranks IN ITEMS 4 6 7 8 9)
  metamr_run_on_ranks(files.nine.${ranks} files cpu ${ranks} [nine])
endforeach()
metamr_run_on_ranks(files.limits files cpu 2 [limits])
