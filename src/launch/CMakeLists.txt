gpulot_component(launch USES api claim)

add_executable(gpulot-supervisor supervisor_main.c)
target_link_libraries(gpulot-supervisor PRIVATE launch)
