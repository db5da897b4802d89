# Each dependency comes from the system when it is there, and otherwise from a pinned release.
include(FetchContent)
find_package(Threads REQUIRED)

macro(pipeplan_dependency package minimum_version repository tag)
  FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM
                       EXCLUDE_FROM_ALL FIND_PACKAGE_ARGS ${minimum_version} CONFIG)
  FetchContent_MakeAvailable(${package})
endmacro()

pipeplan_dependency(nlohmann_json 3.11 nlohmann/json v3.12.0)
pipeplan_dependency(CLI11 2.1 CLIUtils/CLI11 v2.7.2)
pipeplan_dependency(fmt 9.1 fmtlib/fmt 12.2.0)
if(PIPEPLAN_BUILD_TESTS)
  pipeplan_dependency(GTest 1.12 google/googletest v1.18.0)
endif()

# utf8proc becomes one object inside `archive`, so that a program links libpipeplan.a and nothing more.
function(pipeplan_embed_utf8proc user archive)
  set(object ${PROJECT_BINARY_DIR}/utf8proc.o)
  find_library(PIPEPLAN_UTF8PROC_LIBRARY libutf8proc.a)
  find_path(PIPEPLAN_UTF8PROC_HEADERS utf8proc.h)
  if(PIPEPLAN_UTF8PROC_LIBRARY AND PIPEPLAN_UTF8PROC_HEADERS)
    set(headers ${PIPEPLAN_UTF8PROC_HEADERS})
    add_custom_command(OUTPUT ${object} DEPENDS ${PIPEPLAN_UTF8PROC_LIBRARY}
                       COMMAND ${CMAKE_LINKER} -r --whole-archive ${PIPEPLAN_UTF8PROC_LIBRARY} -o ${object})
  else()
    message(STATUS "utf8proc is not installed: fetching v2.11.3")
    FetchContent_Declare(utf8proc GIT_REPOSITORY https://github.com/JuliaStrings/utf8proc.git GIT_TAG v2.11.3
                         GIT_SHALLOW ON SOURCE_SUBDIR no-cmake)
    FetchContent_MakeAvailable(utf8proc)
    set(headers ${utf8proc_SOURCE_DIR})
    add_custom_command(OUTPUT ${object} DEPENDS ${headers}/utf8proc.c
                       COMMAND ${CMAKE_CXX_COMPILER} -x c -O2 -fPIC -c ${headers}/utf8proc.c -o ${object})
  endif()
  target_include_directories(${user} SYSTEM INTERFACE ${headers})
  target_sources(${archive} PRIVATE ${object})
endfunction()

# The system's zlib is linked. A fetched one becomes one object inside `archive`, as it is not installed with it.
find_package(ZLIB QUIET)
function(pipeplan_link_zlib user archive)
  if(ZLIB_FOUND)
    target_link_libraries(${user} INTERFACE ZLIB::ZLIB)
    target_link_libraries(${archive} PRIVATE ZLIB::ZLIB)
    return()
  endif()
  message(STATUS "zlib is not installed: fetching v1.3.2")
  FetchContent_Declare(zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.2
                       GIT_SHALLOW ON SOURCE_SUBDIR no-cmake)
  FetchContent_MakeAvailable(zlib)
  file(GLOB sources ${zlib_SOURCE_DIR}/*.c)
  set(object ${PROJECT_BINARY_DIR}/zlib.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${sources}
                     COMMAND ${CMAKE_CXX_COMPILER} -x c -O2 -fPIC -DHAVE_UNISTD_H -r -nostdlib ${sources} -o ${object})
  target_include_directories(${user} SYSTEM INTERFACE ${zlib_SOURCE_DIR})
  target_sources(${archive} PRIVATE ${object})
endfunction()
