add_test(NAME browser COMMAND ${CMAKE_CURRENT_LIST_DIR}/run $<TARGET_FILE:pipeplan_command>)
set_tests_properties(browser PROPERTIES LABELS integration SKIP_RETURN_CODE 77)
