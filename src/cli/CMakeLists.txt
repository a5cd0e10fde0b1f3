gpulot_component(cli USES api launch)

add_executable(gpulot main.c)
if(client_jansson)
    target_link_libraries(gpulot PRIVATE -Wl,--whole-archive ${client_jansson} -Wl,--no-whole-archive)
endif()
target_link_libraries(gpulot PRIVATE cli)
# Fewer mappings to make, fork and tear down.
target_link_options(gpulot PRIVATE -Wl,-z,noseparate-code)
