include(${PROJECT_SOURCE_DIR}/cmake/RankTests.cmake)

find_package(Catch2 REQUIRED)

add_library(metamr_test_main STATIC support/main.cpp)
target_include_directories(metamr_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(metamr_test_main PUBLIC METAMR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(metamr_test_main PUBLIC metamr::metamr Catch2::Catch2)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
metamr_warnings(metamr_test_main)

foreach(folder IN ITEMS engine sums data jobs checkpoints cli release project)
  add_subdirectory(${folder})
endforeach()
if(METAMR_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
