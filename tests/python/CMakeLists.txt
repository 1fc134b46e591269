include(${PROJECT_SOURCE_DIR}/cmake/RankTests.cmake)

set(work ${CMAKE_CURRENT_BINARY_DIR})
list(APPEND METAMR_TEST_ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python OMP_NUM_THREADS=1
  PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${work}/bytecode)

# mpi4py's wheel takes the MPI that it is told to. It knows MPICH only as libmpi.so.12, which Debian has renamed.
list(FILTER MPI_CXX_LIBRARIES INCLUDE REGEX "/libmpi(ch)?[.]so")
list(APPEND METAMR_TEST_ENVIRONMENT MPI4PY_LIBMPI=${MPI_CXX_LIBRARIES})
if(mpich IN_LIST MPI_CXX_LIB_NAMES)
  file(CREATE_LINK ${MPI_CXX_LIBRARIES} ${work}/libmpi.so.12 SYMBOLIC)
  # The preloaded metamr_test_sleep cannot see a library that only a module has loaded.
  set(ranks_environment LD_LIBRARY_PATH=path_list_prepend:${work} LD_PRELOAD=path_list_append:${MPI_CXX_LIBRARIES})
endif()
if(TARGET metamr_cli)
  list(APPEND METAMR_TEST_ENVIRONMENT METAMR_COMMAND=$<TARGET_FILE:metamr_cli>)
endif()
set(pytest ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

metamr_add_mpi_test(python.conventions cpu 1 ${pytest} ${here}/test_conventions.py)
metamr_add_mpi_test(python.estimators cpu 1 ${pytest} ${here}/test_answers.py ${here}/test_files.py
  ${here}/test_inputs.py ${here}/test_process.py)
metamr_add_rank_test(python.ranks cpu 2 ${MPIEXEC_NUMPROC_FLAG} 2 ${pytest} -x ${here}/test_ranks.py)
set_property(TEST python.ranks APPEND PROPERTY ENVIRONMENT_MODIFICATION ${ranks_environment})
if(METAMR_WITH_CUDA)
  metamr_add_mpi_test(python.gpu cuda 1 ${Python_EXECUTABLE} ${here}/gpu.py)
endif()
