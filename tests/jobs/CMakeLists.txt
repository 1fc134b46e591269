# Ranks that share a GPU take turns on it, so there only the known answers run on two and five ranks.
set(everywhere LEVELS ${METAMR_TEST_LEVELS} MIXED 3 KNOWN_ONLY 2 5)

metamr_add_test(NAME linear SOURCES column_moments.cpp linear_direct.cpp linear_known_answers.cpp linear_solvers.cpp
  PUBLIC_DATA ${everywhere})

metamr_add_test(NAME convergence SOURCES convergence.cpp PUBLIC_DATA ${everywhere})
target_include_directories(test_convergence PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(test_convergence PRIVATE -O0)

metamr_add_test(NAME pieces SOURCES pieces.cpp RANKS 1)
target_include_directories(test_pieces PRIVATE ${PROJECT_SOURCE_DIR}/src)

metamr_add_test(NAME data_layouts SOURCES data_layouts.cpp LEVELS ${METAMR_TEST_LEVELS})
target_compile_definitions(test_data_layouts PRIVATE $<$<BOOL:${METAMR_WITH_CUDNN}>:METAMR_WITH_CUDNN>)

metamr_add_reference(assigner_judge assigner_judge.cpp)
metamr_add_test(NAME kmeans_assigner SOURCES kmeans_assigner.cpp kmeans_greedy_steps.cpp kmeans_highest.cpp
  LIBRARIES assigner_judge RANKS 1 LEVELS ${METAMR_TEST_LEVELS})
target_include_directories(test_kmeans_assigner PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_kmeans_assigner PRIVATE $<$<BOOL:${METAMR_WITH_CUDA}>:METAMR_WITH_CUDA>)
# The narrower vector kernels. How threads share the rows does not depend on them.
foreach(bytes IN ITEMS 16 32)
  metamr_run_on_ranks(kmeans_assigner.cpu.vectors${bytes} kmeans_assigner cpu 1 "~[threads]")
  set_property(TEST kmeans_assigner.cpu.vectors${bytes} APPEND PROPERTY ENVIRONMENT METAMR_VECTOR_BYTES=${bytes})
endforeach()
# Under the sanitizers each takes minutes.
set_tests_properties(kmeans_assigner.cpu.1 kmeans_assigner.cpu.vectors16 kmeans_assigner.cpu.vectors32
  PROPERTIES TIMEOUT 900)

metamr_add_test(NAME kmeans SOURCES kmeans_known_answers.cpp kmeans_lloyd.cpp kmeans_model.cpp kmeans_seeding.cpp
  seeding.cpp PUBLIC_DATA ${everywhere})
if(METAMR_WITH_CUDA)
  metamr_run_on_ranks(kmeans.cuda.large kmeans cuda 2 [large])
endif()

metamr_add_test(NAME library SOURCES clustering_defaults.cpp logistic.cpp soft_clustering.cpp stragglers.cpp
  PUBLIC_DATA ${everywhere})

metamr_add_test(NAME factorisation SOURCES nmf.cpp pca.cpp PUBLIC_DATA ${everywhere})

metamr_add_test(NAME admm SOURCES admm.cpp admm_check.cpp admm_hinge.cpp one_versus_rest.cpp PUBLIC_DATA ${everywhere})
target_compile_options(test_admm PRIVATE -O0)

metamr_add_test(NAME grid SOURCES classifier_failures.cpp grid.cpp RANKS 1 3 4 LEVELS ${METAMR_TEST_LEVELS} MIXED 4)
target_compile_options(test_grid PRIVATE -O0)

# The gradient jobs are templates on their level, so a GPU's tests are built by nvcc.
metamr_add_test(NAME cnn SOURCES cnn_gradients.cpp cnn_training.cpp)
if(METAMR_WITH_CUDNN)
  metamr_as_cuda(on_gpu cnn_gradients.cpp)
  metamr_add_test(NAME cnn_gpu SOURCES ${on_gpu} cnn_training.cpp LEVELS cuda KNOWN_ONLY 2 5)
  target_compile_definitions(test_cnn_gpu PRIVATE METAMR_TEST_ON_GPU)
  metamr_run_on_ranks(cnn.mixed.3 cnn mixed 3 "[training]")
endif()

# A known answer without its data ends with the status of a skipped test, or of a failure if the data is required.
function(check_missing_data name required status)
  metamr_add_mpi_test(missing_data.${name} cpu 1
    sh -c "\"$0\" '[public]' && exit 1 || test $? = ${status}" $<TARGET_FILE:test_kmeans>)
  set_property(TEST missing_data.${name} APPEND PROPERTY ENVIRONMENT
    METAMR_TEST_DATA=${CMAKE_CURRENT_BINARY_DIR}/absent METAMR_TEST_REQUIRE_DATA=${required})
endfunction()
check_missing_data(skips 0 77)
check_missing_data(fails 1 1)
