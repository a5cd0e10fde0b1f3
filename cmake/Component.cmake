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
