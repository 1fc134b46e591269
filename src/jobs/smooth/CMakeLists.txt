target_sources(metamr_jobs PRIVATE converge.cpp curvature.cpp directions.cpp)
metamr_functor_sources(metamr_jobs survey.cpp)
