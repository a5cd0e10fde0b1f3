gpulot_component(doctor USES config health probe state)

add_executable(gpulot-doctor main.c)
target_link_libraries(gpulot-doctor PRIVATE doctor)
