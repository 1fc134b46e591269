metamr_add_component(jobs
  admm/check.cpp admm/model_file.cpp admm/newton_system.cpp admm/objective.cpp admm/scales.cpp
  algebra/dense.cpp algebra/extremes.cpp algebra/graded.cpp algebra/least_norm.cpp algebra/panels.cpp
  algebra/pieces.cpp algebra/rough.cpp algebra/tridiagonal.cpp
  device_choice.cpp linear/model.cpp linear/fit.cpp
  linear/design_cpu.cpp linear/factoriser.cpp linear/finish_gram.cpp linear/finish_qr.cpp linear/gram_root.cpp
  linear/direct_memory.cpp linear/direct_wide.cpp linear/finish_wide.cpp
  linear/moments.cpp logistic/fit.cpp grid/split_softmax.cpp)
metamr_functor_sources(metamr_jobs admm/fit.cpp admm/interior_point.cpp
  linear/descent.cpp linear/direct.cpp linear/predictions.cpp
  linear/statistics.cpp grid/matrix_product.cpp grid/softmax_pass.cpp logistic/passes.cpp residuals.cpp)
target_link_libraries(metamr_jobs PUBLIC metamr::core metamr::data
  PRIVATE LAPACK::LAPACK OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
if(METAMR_WITH_CUDA)
  target_sources(metamr_jobs PRIVATE algebra/device.cpp linear/design_gpu.cu linear/divide_gpu.cu linear/gram_gpu.cu)
  target_compile_definitions(metamr_jobs PRIVATE METAMR_WITH_CUDA)
  target_link_libraries(metamr_jobs PUBLIC metamr::cuda PRIVATE CUDA::cublas CUDA::cusolver)
endif()
target_include_directories(metamr_jobs SYSTEM PRIVATE ${METAMR_CBLAS_INCLUDE_DIR} ${METAMR_LAPACK_INCLUDE_DIR})
add_subdirectory(smooth)
add_subdirectory(kmeans)
add_subdirectory(soft)
add_subdirectory(cnn)
add_subdirectory(nmf)
add_subdirectory(pca)
add_subdirectory(multiclass)
