# A project of its own that uses metamr. It asks for no C++ standard, and enables CUDA only with WITH_CUDA.
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_BUILD_TYPE=Release
#   cmake --build build && ctest --test-dir build
#
# In place of an installation, METAMR_CHECKOUT names a source tree, or METAMR_URL a git repository.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(METAMR_CHECKOUT)
  # Any build folder will do. This is FetchContent's, so a compiler cache serves both ways.
  add_subdirectory(${METAMR_CHECKOUT} _deps/metamr-build EXCLUDE_FROM_ALL)
elseif(METAMR_URL)
  include(FetchContent)
  FetchContent_Declare(metamr GIT_REPOSITORY ${METAMR_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(metamr)
else()
  find_package(metamr 0.1 REQUIRED)
endif()

# metamr::metamr holds all the libraries, the shipped jobs among them.
add_executable(gpus gpus.cpp)
target_link_libraries(gpus PRIVATE metamr::metamr)

# A program with only jobs of its own needs fewer, which a subproject builds sooner.
add_executable(histogram histogram.cpp)
target_link_libraries(histogram PRIVATE metamr::mpi)
if(WITH_CUDA)
  enable_language(CUDA)
  target_link_libraries(histogram PRIVATE metamr::cuda)
  set_source_files_properties(histogram.cpp PROPERTIES LANGUAGE CUDA)
endif()

enable_testing()
add_test(NAME gpus COMMAND gpus)
set_tests_properties(gpus PROPERTIES PASS_REGULAR_EXPRESSION "^[0-9]+ GPUs in sight\n")
add_test(NAME histogram COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:histogram>)
set_tests_properties(histogram PROPERTIES PASS_REGULAR_EXPRESSION "on 2 ranks: 100 200 0 0 200 100 200 0 0 200\n"
  SKIP_REGULAR_EXPRESSION "cannot run on a GPU")
