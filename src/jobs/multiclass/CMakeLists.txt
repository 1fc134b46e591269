target_sources(metamr_jobs PRIVATE one_versus_rest.cpp)
