heed_add_test(test_kernels operations_test.cpp targets_test.cpp)

foreach(isa IN LISTS HEED_INSTRUCTION_SETS ITEMS avx2_vnni avx512_vnni)
  if(TARGET heed_kernels_${isa} AND NOT isa STREQUAL "baseline")
    string(REPLACE _vnni "" width ${isa})
    add_test(NAME symbols.${isa} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${width}
             "-DOBJECTS=$<JOIN:$<TARGET_OBJECTS:heed_kernels_${isa}>,|>" -P ${CMAKE_CURRENT_SOURCE_DIR}/audit_symbols.cmake)
  endif()
endforeach()
