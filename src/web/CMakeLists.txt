gpulot_component(web USES api http worker)

# The page is compiled in, so that it always matches the program's API.
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake)
set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page.c)
file(GLOB page_files CONFIGURE_DEPENDS page/[a-z]*)
add_custom_command(OUTPUT ${page_source}
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page
                           -DOUTPUT=${page_source} -P ${embed}
                   DEPENDS ${page_files} ${embed} VERBATIM)
target_sources(web PRIVATE ${page_source})

add_executable(gpulot-web main.c)
target_link_libraries(gpulot-web PRIVATE web)
