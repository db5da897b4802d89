cmake_minimum_required(VERSION 4.4)
project(pipeplan VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Plans pipeline-parallel training and validates schedule files")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "pipeplan needs GCC 16, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Set CXX to a newer one, and delete ${CMAKE_BINARY_DIR}.")
endif()

option(PIPEPLAN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PIPEPLAN_WERROR "Treat warnings as errors" OFF)
option(PIPEPLAN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PIPEPLAN_FUZZ "Build the libFuzzer targets (Clang only)" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Library.cmake)

# An object library, so that make compiles it beside the library and not after it.
pipeplan_sources(command_sources src/cli)
add_library(pipeplan_cli OBJECT ${command_sources})
pipeplan_configure(pipeplan_cli -Og)
target_link_libraries(pipeplan_cli PRIVATE CLI11::CLI11)

add_executable(pipeplan_command $<TARGET_OBJECTS:pipeplan_cli>)
add_executable(pipeplan::command ALIAS pipeplan_command)
set_target_properties(pipeplan_command PROPERTIES OUTPUT_NAME pipeplan EXPORT_NAME command)
target_link_libraries(pipeplan_command PRIVATE pipeplan)
pipeplan_link_runtime_statically(pipeplan_command)

# A part that needs more than its sources, such as embedded assets, says so in its own part.cmake.
file(GLOB parts CONFIGURE_DEPENDS src/*/part.cmake bench/*/part.cmake python/part.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

include(cmake/Install.cmake)

if(PIPEPLAN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
