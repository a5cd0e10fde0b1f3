find_package(Threads REQUIRED)
gpulot_component(launch USES api claim Threads::Threads)

add_executable(gpulot-supervisor supervisor_main.c)
target_link_libraries(gpulot-supervisor PRIVATE launch)
