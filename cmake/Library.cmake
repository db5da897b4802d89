# The directories of src/. Each uses only those before it, which tests/layers checks.
set(pipeplan_layers support model bounds engine io generators solver estimate runtimes partition planner
                    calibrate present operations)

# Adds the sources of some layers to the library as one translation unit.
function(pipeplan_add_unit name optimization)
  set(sources)
  foreach(layer IN LISTS ARGN)
    pipeplan_sources(layer_sources src/${layer})
    list(APPEND sources ${layer_sources})
  endforeach()
  add_library(pipeplan_${name} OBJECT ${sources})
  pipeplan_configure(pipeplan_${name} ${optimization})
  set_target_properties(pipeplan_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(pipeplan_${name} PRIVATE pipeplan_private)
  target_sources(pipeplan PRIVATE $<TARGET_OBJECTS:pipeplan_${name}>)
endfunction()

add_library(pipeplan)
add_library(pipeplan::pipeplan ALIAS pipeplan)
pipeplan_configure(pipeplan)
target_include_directories(pipeplan PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(pipeplan PRIVATE Threads::Threads)

# What the library's sources need, and its users do not.
add_library(pipeplan_private INTERFACE)
target_link_libraries(pipeplan_private INTERFACE nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(pipeplan_private INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(pipeplan_private INTERFACE PIPEPLAN_VERSION="${PROJECT_VERSION}")
pipeplan_embed_utf8proc(pipeplan_private pipeplan)
pipeplan_link_zlib(pipeplan_private pipeplan)

if(CMAKE_BUILD_TYPE STREQUAL Release)
  # Each unit spends about four seconds on the standard headers and the templates that all share, so a first build is
  # fastest with few. Longest first.
  pipeplan_add_unit(planning -O2 estimate runtimes planner calibrate)
  pipeplan_add_unit(core -O2 support model bounds engine io generators)
  pipeplan_add_unit(search -O2 solver partition)
  pipeplan_add_unit(frontend -O1 present operations)
else()
  foreach(layer IN LISTS pipeplan_layers)
    pipeplan_add_unit(${layer} -O2 ${layer})
  endforeach()
endif()
