metamr_add_component(core
  core/backend.cpp core/collectives.cpp core/error.cpp core/level.cpp core/threads.cpp core/trace.cpp
  cpu/cpu.cpp iterate/loop.cpp)
target_include_directories(metamr_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(metamr_core PUBLIC cxx_std_20)
target_link_libraries(metamr_core PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

metamr_add_component(mpi mpi/communicator.cpp mpi/environment.cpp mpi/meeting.cpp mpi/bulk.cpp mpi/mpi_exchange.cpp
  mpi/node_share.cpp mpi/ranks.cpp)
target_link_libraries(metamr_mpi PUBLIC metamr::core MPI::MPI_CXX PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(data)
