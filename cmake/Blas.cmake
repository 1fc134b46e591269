# What metamr needs of the BLAS and LAPACK that FindLAPACK has found.

# CMake links MKL to Intel's OpenMP unless GNU Fortran is enabled. Beside GCC's, that gives two teams of threads on the
# same cores, or wrong results. Sets `out` to the libraries with MKL's layer for GCC's OpenMP instead.
function(metamr_with_gnu_openmp libraries out)
  if(libraries MATCHES "libmkl_(intel_thread|rt)")
    list(FILTER libraries EXCLUDE REGEX "libiomp5[^/]*$")
    list(TRANSFORM libraries REPLACE "libmkl_intel_thread([^/]*)$" "libmkl_gnu_thread\\1")
    # The single library would choose Intel's at run time.
    list(TRANSFORM libraries REPLACE "^(.*/)libmkl_rt([^/]*)$"
      "\\1libmkl_intel_lp64\\2;\\1libmkl_gnu_thread\\2;\\1libmkl_core\\2")
    list(APPEND libraries ${OpenMP_CXX_LIBRARIES})
  endif()
  set(${out} "${libraries}" PARENT_SCOPE)
endfunction()

function(metamr_keep_one_openmp)
  foreach(target IN ITEMS BLAS::BLAS LAPACK::LAPACK)
    if(TARGET ${target} AND "gomp" IN_LIST OpenMP_CXX_LIB_NAMES)
      get_property(libraries TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
      metamr_with_gnu_openmp("${libraries}" libraries)
      set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
    endif()
  endforeach()
endfunction()

# A library with 64-bit integers has the same function names, so it would link, and then misread every size.
function(metamr_refuse_wide_blas)
  if(NOT CMAKE_CROSSCOMPILING AND NOT METAMR_CHECKED_LAPACK STREQUAL LAPACK_LIBRARIES)
    try_run(metamr_lapack_status metamr_lapack_links SOURCE_FROM_CONTENT integers.cpp [[
      extern "C" void ilaver_(int*, int*, int*);
      int main() {
        int version[] = {-1, -1, -1, -1, -1, -1};
        ilaver_(version, version + 2, version + 4);
        return version[1] == -1 ? 0 : 64;
      }]] NO_CACHE LINK_LIBRARIES LAPACK::LAPACK)
  endif()
  if(metamr_lapack_status EQUAL 64 OR BLA_SIZEOF_INTEGER EQUAL 8 OR BLA_VENDOR MATCHES "ilp")
    message(FATAL_ERROR "metamr needs BLAS and LAPACK with 32-bit integers (LP64), not ${LAPACK_LIBRARIES}.")
  endif()
  set(METAMR_CHECKED_LAPACK "${LAPACK_LIBRARIES}" CACHE INTERNAL "")
endfunction()
