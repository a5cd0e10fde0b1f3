gpulot_component(cli USES api launch)

add_executable(gpulot main.c)
target_link_libraries(gpulot PRIVATE cli)
if(static_client)
    set_target_properties(gpulot PROPERTIES GPULOT_STATIC ON INSTALL_RPATH "" SKIP_BUILD_RPATH ON
                                            INSTALL_RPATH_USE_LINK_PATH OFF)
    target_include_directories(gpulot PRIVATE ${JANSSON_INCLUDE_DIRS})
    # glibc warns of each function that would load its modules, such as getpwuid.
    target_link_options(gpulot PRIVATE -static-pie $<$<BOOL:${GPULOT_WERROR}>:-Wl,--fatal-warnings>)
endif()
# Fewer mappings to make, fork and tear down.
target_link_options(gpulot PRIVATE -Wl,-z,noseparate-code)
