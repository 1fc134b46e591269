metamr_add_test(NAME stealing SOURCES stealing.cpp)
target_include_directories(test_stealing PRIVATE ${PROJECT_SOURCE_DIR}/src)

# The other files here run functors, so they are part of the engine's suite, which is built for each level.
metamr_add_test(NAME policies SOURCES policies.cpp RANKS 1)
target_include_directories(test_policies PRIVATE ${PROJECT_SOURCE_DIR}/src)
