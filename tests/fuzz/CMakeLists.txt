# A project of its own, as everything in it is built by Clang with sanitizers, and without MPI, CUDA or OpenMP.
# `./dev fuzz` builds it and runs it.
cmake_minimum_required(VERSION 3.25)
project(metamr_fuzz LANGUAGES CXX)

find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

get_filename_component(root ${PROJECT_SOURCE_DIR}/../.. ABSOLUTE)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/src/core/*.cpp ${root}/src/cpu/*.cpp ${root}/src/data/*.cpp
  ${root}/src/files/*.cpp)
list(FILTER sources EXCLUDE REGEX "/core/threads.cpp$|/files/plugins/")

add_library(parsers STATIC ${sources} ${root}/src/jobs/cnn/layer_text.cpp ${root}/src/jobs/cnn/network.cpp
  one_thread.cpp)
target_include_directories(parsers PUBLIC ${root}/include PRIVATE ${root}/src)
target_compile_features(parsers PUBLIC cxx_std_20)
target_compile_definitions(parsers PUBLIC _GLIBCXX_ASSERTIONS FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_compile_options(parsers PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
  -fno-sanitize-recover=all)
target_link_libraries(parsers PRIVATE ICU::i18n ICU::uc ZLIB::ZLIB nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_precompile_headers(parsers PRIVATE <algorithm> <filesystem> <functional> <map> <memory> <sstream> <vector>)

add_executable(fuzz fuzz.cpp)
target_link_libraries(fuzz PRIVATE parsers)
# Clang 14's ASan collides with a position-independent program where the kernel randomises 32 bits of its address.
target_link_options(fuzz PRIVATE -fsanitize=fuzzer,address,undefined -no-pie)
