target_sources(metamr_jobs PRIVATE cpu_operations.cpp fit.cpp layer_text.cpp maps.cpp model.cpp network.cpp stages.cpp
  trainer_cpu.cpp)
if(METAMR_WITH_CUDNN)
  target_sources(metamr_jobs PRIVATE gpu/first_stage.cu gpu/operations.cu gpu/product.cpp gpu/trainer.cu)
  target_compile_definitions(metamr_jobs PRIVATE METAMR_WITH_CUDNN)
  target_include_directories(metamr_jobs SYSTEM PRIVATE ${METAMR_CUDNN_INCLUDE_DIR})
  target_link_libraries(metamr_jobs PRIVATE CUDA::cublas ${METAMR_CUDNN_LIBRARY})
endif()
