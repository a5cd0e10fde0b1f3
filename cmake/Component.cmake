# gpulot_component(NAME [USES lib...])
#
# Makes the static library NAME from the folder's sources, less the programs' entry points (main.c
# and *_main.c), and one test program from each tests/unit/NAME/test_*.c. Other sources in that
# folder are helpers that its tests share.
function(gpulot_component name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "[/_]main\\.c$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${arg_USES})
    if(NOT GPULOT_TESTS)
        return()
    endif()

    file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${name}/test_*.c)
    file(GLOB helpers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${name}/*.c)
    list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
    foreach(source IN LISTS tests)
        get_filename_component(stem ${source} NAME_WE)
        set(test ${name}_${stem})
        add_executable(${test} ${source} ${helpers})
        target_include_directories(${test} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
        target_link_libraries(${test} PRIVATE ${name} PkgConfig::CMOCKA)
        set_target_properties(${test} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
        add_test(NAME ${test} COMMAND ${test} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
endfunction()

# gpulot_batch_dialect(NAME COMMAND...)
#
# Makes the program gpulot-NAME. Its commands are links to it, in a folder of their own, where they
# shadow no installed scheduler's.
function(gpulot_batch_dialect name)
    gpulot_component(${name} USES batch)
    add_executable(gpulot-${name} main.c)
    target_link_libraries(gpulot-${name} PRIVATE ${name})
    set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpulot/${name})
    add_custom_command(TARGET gpulot-${name} POST_BUILD
                       COMMAND ${CMAKE_COMMAND} -E make_directory ${folder})
    foreach(command IN LISTS ARGN)
        add_custom_command(TARGET gpulot-${name} POST_BUILD COMMAND ${CMAKE_COMMAND} -E
                           create_symlink ../../../bin/gpulot-${name} ${folder}/${command})
    endforeach()
endfunction()
