metamr_add_test(NAME exchange SOURCES allreduce.cpp loops.cpp messages.cpp mirror.cpp stalls.cpp topologies.cpp triggered.cpp
  LEVELS ${METAMR_TEST_LEVELS} MIXED 3)
target_include_directories(test_exchange PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(test_exchange PRIVATE -O0)

# MPICH then takes each rank for a node of its own, so notices travel as messages.
metamr_run_on_ranks(exchange.cpu.nodes exchange cpu 2 [async])
set_property(TEST exchange.cpu.nodes APPEND PROPERTY ENVIRONMENT MPIR_CVAR_NOLOCAL=1)

# Ten ranks are the fewest whose notices pass through another rank.
metamr_run_on_ranks(exchange.cpu.tree exchange cpu 10 [stress],[messages])
set_property(TEST exchange.cpu.tree APPEND PROPERTY ENVIRONMENT MPIR_CVAR_NOLOCAL=1 METAMR_TEST_RUNS=4)

metamr_run_on_ranks(exchange.cpu.stalls exchange cpu 4 [stalls])
