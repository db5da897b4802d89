include(GoogleTest)

pipeplan_sources(test_sources .)
list(FILTER test_sources INCLUDE REGEX "_test\\.cpp$|^(\\./)?helpers/")
add_executable(pipeplan_tests ${test_sources})
pipeplan_configure(pipeplan_tests)
set_target_properties(pipeplan_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# Each unit spends seconds on GoogleTest's headers, in the compiler and in clang-tidy, so there are few.
foreach(source IN LISTS test_sources)
  set(group core)
  if(source MATCHES "(^|/)(estimate|runtimes|partition|planner)/")
    set(group planning)
  elseif(source MATCHES "(^|/)(calibrate|present|operations|cli)/")
    set(group frontend)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
# The tests' own code is not worth optimising: it would take longer to compile than to run.
target_compile_options(pipeplan_tests PRIVATE -O0)
target_include_directories(pipeplan_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(pipeplan_tests PRIVATE PIPEPLAN_SOURCE_DIR="${pipeplan_SOURCE_DIR}"
                                                  PIPEPLAN_COMMAND="$<TARGET_FILE:pipeplan_command>")
target_link_libraries(pipeplan_tests PRIVATE pipeplan GTest::gtest_main nlohmann_json::nlohmann_json)
add_dependencies(pipeplan_tests pipeplan_command)
gtest_discover_tests(pipeplan_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)

# Registers pytest files, relative to this directory, as one test. It is skipped until `uv sync` has made .venv.
function(pipeplan_python_test name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE files)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-python ${files})
  set(environment PIPEPLAN_COMMAND=$<TARGET_FILE:pipeplan_command> PYTHONPATH=${pipeplan_BINARY_DIR}/python)
  set_tests_properties(${name} PROPERTIES LABELS integration SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

# Tests that drive another program register themselves in a tests.cmake, and exit with 77 when it is missing.
file(GLOB suites CONFIGURE_DEPENDS */tests.cmake)
foreach(suite IN LISTS suites)
  include(${suite})
endforeach()
