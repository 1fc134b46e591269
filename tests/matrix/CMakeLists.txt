set(suite end_to_end.cpp functors.cpp products.cpp)
metamr_add_reference(exact_products exact_products.cpp soft_sums.cpp)
metamr_add_test(NAME matrix SOURCES ${suite} on_cpu.cpp LIBRARIES exact_products RANKS 1 3)

# The narrower vector kernels, which a processor with wider ones would never run.
foreach(bytes IN ITEMS 16 32)
  metamr_run_on_ranks(matrix.cpu.vectors${bytes} matrix cpu 1)
  set_property(TEST matrix.cpu.vectors${bytes} APPEND PROPERTY ENVIRONMENT METAMR_VECTOR_BYTES=${bytes})
endforeach()

if(METAMR_WITH_CUDA)
  metamr_as_cuda(gpu_suite ${suite})
  metamr_add_test(NAME matrix_gpu SOURCES ${gpu_suite} LIBRARIES exact_products LEVELS cuda RANKS 1 3)
  target_compile_definitions(test_matrix_gpu PRIVATE METAMR_TEST_ON_GPU)
endif()
