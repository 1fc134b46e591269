include(CheckCXXSymbolExists)

# Sets `out` to the family of MPI::MPI_CXX. Their handles differ in type, so code built for one cannot use the other.
function(metamr_mpi_family out)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_symbol_exists(OPEN_MPI mpi.h METAMR_MPI_IS_OPEN_MPI)
  if(METAMR_MPI_IS_OPEN_MPI)
    set(${out} "Open MPI" PARENT_SCOPE)
  else()
    set(${out} "MPICH" PARENT_SCOPE)
  endif()
endfunction()
