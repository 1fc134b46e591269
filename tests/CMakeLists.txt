include(${PROJECT_SOURCE_DIR}/cmake/RankTests.cmake)

find_package(Catch2 REQUIRED)

add_library(metamr_test_main STATIC support/main.cpp)
target_include_directories(metamr_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(metamr_test_main PUBLIC METAMR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(metamr_test_main PUBLIC metamr::metamr Catch2::Catch2)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
metamr_warnings(metamr_test_main)

# It is loaded into launchers and shells too, which have no sanitizers.
add_library(metamr_test_sleep MODULE support/sleep_when_idle.cpp)
target_compile_options(metamr_test_sleep PRIVATE -fno-sanitize=all)
target_link_options(metamr_test_sleep PRIVATE -fno-sanitize=all)
target_link_libraries(metamr_test_sleep PRIVATE ${CMAKE_DL_LIBS})
if(mpich IN_LIST MPI_CXX_LIB_NAMES)
  target_compile_definitions(metamr_test_sleep PRIVATE METAMR_TEST_ON_MPICH)
endif()
metamr_warnings(metamr_test_sleep)
add_dependencies(metamr_test_main metamr_test_sleep)

foreach(folder IN ITEMS engine exchange files iterate matrix jobs checkpoints cli release project)
  add_subdirectory(${folder})
endforeach()
if(METAMR_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
