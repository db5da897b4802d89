add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${pipeplan_BINARY_DIR} ${CMAKE_COMMAND} ${CMAKE_CXX_COMPILER})
set_tests_properties(install PROPERTIES LABELS integration)
