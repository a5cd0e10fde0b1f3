gpulot_component(launch USES api)

add_executable(gpulot-supervisor supervisor_main.c)
target_link_libraries(gpulot-supervisor PRIVATE launch)
