# Makes and installs a page from each man/NAME.SECTION.scd. They quote the programs' --help and docs/.
find_program(SCDOC scdoc)
if(NOT SCDOC)
    message(FATAL_ERROR "scdoc was not found; install it, or give -DGPULOT_MAN_PAGES=OFF")
endif()

file(GLOB sources CONFIGURE_DEPENDS man/*.scd)
file(GLOB docs CONFIGURE_DEPENDS docs/*.md)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
set(pages)
foreach(source IN LISTS sources)
    get_filename_component(file ${source} NAME_WLE)
    get_filename_component(name ${file} NAME_WLE)
    string(REGEX REPLACE ".*\\.([1-8])[a-z]*$" "\\1" section ${file})
    gpulot_part_of(${name} part)
    if(NOT part STREQUAL core AND NOT TARGET ${name})
        continue()
    endif()
    set(page ${PROJECT_BINARY_DIR}/man/${file})
    add_custom_command(
        OUTPUT ${page}
        COMMAND env BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} DOCS=${PROJECT_SOURCE_DIR}/docs
                awk -f ${PROJECT_SOURCE_DIR}/man/expand.awk ${source} > ${page}.scd
        COMMAND ${SCDOC} < ${page}.scd > ${page}
        DEPENDS ${source} man/expand.awk ${docs} ${programs}
        COMMENT "Making the man page ${file}" VERBATIM)
    install(FILES ${page} DESTINATION share/man/man${section} COMPONENT ${part})
    list(APPEND pages ${page})
endforeach()
add_custom_target(man ALL DEPENDS ${pages})
