# cmake -DNM=nm -DISA=avx2 -DOBJECTS=a.o|b.o -P audit_symbols.cmake
# Fails if a kernel object exports code that the linker could pick for another instruction set, or runs code at start-up.
string(REPLACE "|" ";" objects "${OBJECTS}")
execute_process(COMMAND ${NM} --defined-only ${objects} OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]+|_GLOBAL__sub_I[^\n]+" shared "${table}")
if(NOT shared)
  message(FATAL_ERROR "found no symbols in ${OBJECTS}")
endif()
list(FILTER shared EXCLUDE REGEX "${ISA}|__clang_call_terminate")
if(shared)
  list(JOIN shared "\n" shared)
  message(FATAL_ERROR "these symbols of the ${ISA} kernels lie outside its namespaces:\n${shared}")
endif()
