target_sources(metamr_jobs PRIVATE converge.cpp curvature.cpp finisher.cpp inspector.cpp survey_cpu.cpp)
if(METAMR_WITH_CUDA)
  target_sources(metamr_jobs PRIVATE survey_gpu.cu)
endif()
