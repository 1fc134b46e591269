add_subdirectory(cpu)
if(METAMR_WITH_CUDA)
  add_subdirectory(gpu)
endif()
