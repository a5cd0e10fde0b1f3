gpulot_component(pbs USES api config launch)

add_executable(gpulot-pbs main.c)
target_link_libraries(gpulot-pbs PRIVATE pbs)

# Torque's commands are links to the one program, in a folder where they shadow no installed Torque.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpulot/pbs)
add_custom_command(TARGET gpulot-pbs POST_BUILD COMMAND ${CMAKE_COMMAND} -E make_directory ${folder})
foreach(name pbsdsh pbsnodes qalter qdel qhold qrls qsig qstat qsub)
    add_custom_command(TARGET gpulot-pbs POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                       ../../../bin/gpulot-pbs ${folder}/${name})
endforeach()
