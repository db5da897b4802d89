# Lists the sources below a folder.
function(pipeplan_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
       ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# pipeplan_configure(TARGET [OPTIMIZATION]): the language, warnings and sanitizers that all of our own targets share. Each
# is compiled as one unit. OPTIMIZATION is its -O flag in a Release build: -O2 for code with a loop over blocks, and less,
# which compiles faster, for code that runs once.
function(pipeplan_configure target)
  set(optimization -O2 ${ARGN})
  list(GET optimization -1 optimization)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${optimization}>)
  target_compile_features(${target} PUBLIC cxx_std_23)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF UNITY_BUILD ON
                                             UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE ${pipeplan_SOURCE_DIR}/include ${pipeplan_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
  # Fused multiply-adds would let a seed give other bytes on another processor.
  target_compile_options(${target} PRIVATE -ffp-contract=off)
  # Warnings take compile time, and are of no use to someone who only installs pipeplan.
  if(PIPEPLAN_BUILD_TESTS OR PIPEPLAN_WERROR)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                           -Wno-missing-field-initializers $<$<BOOL:${PIPEPLAN_WERROR}>:-Werror>)
  else()
    target_compile_options(${target} PRIVATE -w)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 16 raises this warning falsely inside std::vector. AddressSanitizer finds the real cases.
    target_compile_options(${target} PRIVATE -Wno-free-nonheap-object -fno-semantic-interposition)
    # These shorten the build: the compiler collects its garbage only above 1 GiB, and leaves instruction scheduling to
    # the processor.
    target_compile_options(${target} PRIVATE --param=ggc-min-heapsize=1048576 -fno-schedule-insns2)
  endif()
  if(PIPEPLAN_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  if(PIPEPLAN_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# Puts the C++ runtime inside a program or a module, so that it runs on a machine whose libstdc++ is older than GCC 16's.
function(pipeplan_link_runtime_statically target)
  if(NOT PIPEPLAN_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
endfunction()
