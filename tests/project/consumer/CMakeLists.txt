# A project of a user's. It asks for no C++ standard, and enables CUDA only with WITH_KERNELS.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(metamr 0.1 REQUIRED COMPONENTS jobs mpi)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE metamr::metamr)

if(WITH_KERNELS)
  enable_language(CUDA)
  foreach(name IN ITEMS marked unmarked)
    add_library(${name} OBJECT EXCLUDE_FROM_ALL kernel.cu)
    target_link_libraries(${name} PRIVATE metamr::cuda)
  endforeach()
  target_compile_definitions(marked PRIVATE MARK=METAMR_HD)
  target_compile_definitions(unmarked PRIVATE MARK=)
endif()
