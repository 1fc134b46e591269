find_package(ZLIB REQUIRED)

metamr_add_test(NAME data LEVELS cpu cuda LIBRARIES ZLIB::ZLIB SOURCES
  files.cpp array_test.cpp bad_text_test.cpp columns_test.cpp csv_test.cpp model_file_test.cpp output_file_test.cpp)
# The code under test is in the libraries, so optimising these files would only slow the build.
target_compile_options(test_data PRIVATE -O0)
