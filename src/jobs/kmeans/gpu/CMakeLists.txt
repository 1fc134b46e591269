target_sources(metamr_jobs PRIVATE assigner.cu frame.cu row_groups.cu row_set.cu)

metamr_hopper_sources(metamr_jobs metamr_tensor_screen screen.cu)
target_link_libraries(metamr_tensor_screen PRIVATE metamr::cuda)
