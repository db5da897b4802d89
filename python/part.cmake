# The extension module. pip builds it through scikit-build-core. A build with tests has it too once `uv sync` has made
# .venv, and then build/python/ is an importable copy of the package.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  if(NOT PIPEPLAN_BUILD_TESTS OR PIPEPLAN_SANITIZE OR NOT EXISTS ${Python_EXECUTABLE})
    return()
  endif()
endif()

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.1 CONFIG REQUIRED HINTS ${Python_SITELIB}/pybind11/share/cmake)

# An object library, so that it is compiled beside the library and not after it.
pipeplan_sources(binding_sources python/src)
add_library(pipeplan_bindings OBJECT ${binding_sources})
pipeplan_configure(pipeplan_bindings -Og)
target_link_libraries(pipeplan_bindings PRIVATE pybind11::module)
set_target_properties(pipeplan_bindings PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

pybind11_add_module(pipeplan_python NO_EXTRAS $<TARGET_OBJECTS:pipeplan_bindings>)
target_link_libraries(pipeplan_python PRIVATE pipeplan)
pipeplan_link_runtime_statically(pipeplan_python)
set_target_properties(pipeplan_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/pipeplan)

if(SKBUILD)
  install(TARGETS pipeplan_python DESTINATION pipeplan COMPONENT wheel)
  install(TARGETS pipeplan_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
else()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/pipeplan)
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/pipeplan/*)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_LIST_DIR}/${entry} ${PROJECT_BINARY_DIR}/python/${entry} SYMBOLIC)
  endforeach()
endif()
