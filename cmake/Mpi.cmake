# Finds an MPI library together with its own mpiexec. Another library's would start each rank in a world of its own.

# Debian installs its MPIs side by side, with a suffix on each program, and points the plain names at either.
# Sets `out` to the suffix to prefer, or to nothing if the PATH leads to an MPI of the user's.
function(metamr_packaged_mpi_suffix out)
  find_program(metamr_wrapper mpicxx NO_CACHE)
  if(NOT metamr_wrapper MATCHES "^(/usr)?/bin/")
    return()
  endif()
  set(suffixes .mpich .openmpi)
  cmake_host_system_information(RESULT ubuntu QUERY DISTRIB_UBUNTU_CODENAME)
  if(ubuntu STREQUAL "noble")
    list(REVERSE suffixes)
    if(EXISTS /usr/bin/mpicxx.mpich AND NOT EXISTS /usr/bin/mpicxx.openmpi)
      message(WARNING "Ubuntu 24.04's MPICH starts every rank in a world of its own. Install libopenmpi-dev instead.")
    endif()
  endif()
  foreach(suffix IN LISTS suffixes)
    if(EXISTS /usr/bin/mpicxx${suffix})
      set(${out} ${suffix} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Given one of the two programs, FindMPI would not look for the other under the same suffix.
if(MPI_CXX_COMPILER AND NOT MPIEXEC_EXECUTABLE)
  find_program(metamr_given_wrapper ${MPI_CXX_COMPILER} NO_CACHE)
  string(REGEX REPLACE "/mpi(cxx|c\\+\\+|CC)([^/]*)$" "/mpiexec\\2" metamr_launcher "${metamr_given_wrapper}")
  if(CMAKE_MATCH_COUNT AND EXISTS ${metamr_launcher})
    set(MPIEXEC_EXECUTABLE ${metamr_launcher} CACHE FILEPATH "Executable for running MPI programs" FORCE)
  endif()
elseif(NOT MPI_CXX_COMPILER AND MPIEXEC_EXECUTABLE MATCHES "(\\.mpich|\\.openmpi)$")
  set(MPI_EXECUTABLE_SUFFIX ${CMAKE_MATCH_1})
endif()

# A parent project's choice of MPI is left alone.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED MPI_EXECUTABLE_SUFFIX
    AND NOT (MPI_CXX_COMPILER OR MPIEXEC_EXECUTABLE OR MPI_HOME OR DEFINED ENV{MPI_HOME}))
  metamr_packaged_mpi_suffix(MPI_EXECUTABLE_SUFFIX)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

# The C++ bindings are not used. Linked all the same, as with sanitizers, they keep a program from running on Open MPI 5.
if(PROJECT_IS_TOP_LEVEL)
  get_property(metamr_mpi_libraries TARGET MPI::MPI_CXX PROPERTY INTERFACE_LINK_LIBRARIES)
  list(FILTER metamr_mpi_libraries EXCLUDE REGEX "/libmpi_cxx[.]")
  set_property(TARGET MPI::MPI_CXX PROPERTY INTERFACE_LINK_LIBRARIES ${metamr_mpi_libraries})
endif()
