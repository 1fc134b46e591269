target_sources(metamr_jobs PRIVATE nmf.cpp)
metamr_functor_sources(metamr_jobs exact.cpp passes.cpp stages.cpp survey.cpp)
