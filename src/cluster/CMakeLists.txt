gpulot_component(cluster USES daemon postgres)

add_executable(gpulot-cluster main.c)
target_link_libraries(gpulot-cluster PRIVATE cluster)
