#include "metamr/cpu/cpu.hpp"
#include "where.hpp"

int ON_CPU() { return run_on(metamr::Cpu{}); }
