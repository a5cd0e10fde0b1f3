gpulot_component(cli USES api launch)

add_executable(gpulot main.c)
target_link_libraries(gpulot PRIVATE cli)
