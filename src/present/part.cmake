# Embeds the page's markup, style and script in a header. The modules become one script, in this order, so their
# top-level names must differ and each import must fit on one line.
set(page_folder ${CMAKE_CURRENT_LIST_DIR}/page/assets)
set(page_modules text lane schedule viewport layout paint_rows paint_marks facts chart finder controls report scatter main)

function(pipeplan_read_page_file name result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_folder}/${name})
  file(READ ${page_folder}/${name} content)
  set(${result} "${content}" PARENT_SCOPE)
endfunction()

pipeplan_read_page_file(body.html page_body)
pipeplan_read_page_file(style.css page_style)
set(page_script "")
foreach(module IN LISTS page_modules)
  pipeplan_read_page_file(${module}.js source)
  string(REGEX REPLACE "\nimport [^\n]*" "" source "\n${source}")
  string(REPLACE "\nexport " "\n" source "${source}")
  # Without its indentation the script stays well below the 64 KiB that a string literal is sure to hold.
  string(REGEX REPLACE "\n +" "\n" source "${source}")
  string(APPEND page_script "${source}")
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/page/page_assets.h.in ${PROJECT_BINARY_DIR}/generated/page_assets.h @ONLY)
