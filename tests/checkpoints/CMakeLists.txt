metamr_add_test(NAME checkpoints SOURCES jobs.cpp RANKS 1 3)
# The arithmetic under test is in the libraries, and small besides.
target_compile_options(test_checkpoints PRIVATE -O0)

if(METAMR_WITH_CUDA)
  set(jobs $<TARGET_FILE:test_checkpoints> "[jobs]$<$<NOT:$<BOOL:${METAMR_WITH_CUDNN}>>:~[cnn]>")
  foreach(ranks IN ITEMS 1 3)
    metamr_add_rank_test(checkpoints.cuda.${ranks} cuda ${ranks} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${jobs})
  endforeach()
  metamr_add_rank_test(checkpoints.mixed.3 mixed 3 ${MPIEXEC_NUMPROC_FLAG} 3 ${jobs}~[bits])
endif()
