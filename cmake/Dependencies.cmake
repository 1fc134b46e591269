# What is found here and linked to a library must also be found in metamrConfig.cmake.in.

include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Mpi.cmake)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(LAPACK REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/Blas.cmake)
metamr_keep_one_openmp()
metamr_refuse_wide_blas()
find_path(METAMR_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
find_path(METAMR_LAPACK_INCLUDE_DIR lapack.h PATH_SUFFIXES openblas lapacke REQUIRED)
find_package(ICU 65 REQUIRED COMPONENTS i18n uc)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
