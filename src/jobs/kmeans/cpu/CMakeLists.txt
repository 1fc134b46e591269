target_sources(metamr_jobs PRIVATE assigner.cpp)
