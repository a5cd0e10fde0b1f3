# What `cmake --install` puts where. Programs find one another in their own folder, and the rest in
# ../lib/gpulot, so those two places are fixed and the whole may be moved.
#
# Each part is a CMake component and a Debian package. These folders of src/ need libraries that a
# workstation does not, and are parts of their own; all else is the part `core`.
set(separate_parts cluster kube nomad)

# Gives the part of a program or of its man page.
function(gpulot_part_of name result)
    string(REGEX REPLACE "^gpulot-" "" part ${name})
    if(NOT part IN_LIST separate_parts)
        set(part core)
    endif()
    set(${result} ${part} PARENT_SCOPE)
endfunction()

function(gpulot_install_link target link)
    get_filename_component(folder ${link} DIRECTORY)
    set(prefix "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}")
    install(CODE "file(MAKE_DIRECTORY \"${prefix}/${folder}\")
                  file(CREATE_LINK ${target} \"${prefix}/${link}\" SYMBOLIC)
                  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_PREFIX}/${link}\")"
            COMPONENT core)
endfunction()

# The libraries go off the loader's path, where the simulator never shadows the real NVML.
set(programs)
foreach(list_file IN LISTS components)
    get_filename_component(folder ${list_file} DIRECTORY)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        get_target_property(program_folder ${target} RUNTIME_OUTPUT_DIRECTORY)
        get_target_property(library_folder ${target} LIBRARY_OUTPUT_DIRECTORY)
        if(type STREQUAL EXECUTABLE AND program_folder STREQUAL CMAKE_RUNTIME_OUTPUT_DIRECTORY)
            gpulot_part_of(${target} part)
            install(TARGETS ${target} DESTINATION bin COMPONENT ${part})
            list(APPEND programs ${target})
        elseif(type MATCHES "MODULE|SHARED" AND library_folder MATCHES "/lib(/gpulot)?$")
            install(TARGETS ${target} DESTINATION lib/gpulot COMPONENT core)
        endif()
    endforeach()
endforeach()
foreach(dialect pbs slurm)
    install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpulot/${dialect} DESTINATION lib/gpulot
            COMPONENT core)
endforeach()

# The prefix may be given as late as `cmake --install`.
install(CODE "set(unit \"${PROJECT_SOURCE_DIR}/deploy/gpulotd.service\")
              include(\"${PROJECT_SOURCE_DIR}/cmake/InstallUnit.cmake\")" COMPONENT core)

install(DIRECTORY machines deploy/monitoring DESTINATION share/gpulot COMPONENT core)
install(FILES deploy/gpulot-jobs.service DESTINATION lib/systemd/system COMPONENT core)
install(FILES deploy/gpulot.yaml deploy/logind.conf DESTINATION share/gpulot COMPONENT core)
install(DIRECTORY deploy/chart DESTINATION share/gpulot COMPONENT kube)
install(DIRECTORY docs examples DESTINATION share/doc/gpulot COMPONENT core)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/gpulot COMPONENT core)

set(bash share/bash-completion/completions)
set(fish share/fish/vendor_completions.d)
install(FILES completions/gpulot.bash DESTINATION ${bash} RENAME gpulot COMPONENT core)
install(FILES completions/gpulot.fish DESTINATION ${fish} COMPONENT core)
install(FILES completions/gpulot.zsh DESTINATION share/zsh/site-functions RENAME _gpulot
        COMPONENT core)
foreach(name gpulotd gpulot-kube gpulot-nomad)
    gpulot_install_link(gpulot ${bash}/${name})
    gpulot_install_link(gpulot.fish ${fish}/${name}.fish)
endforeach()

if(GPULOT_MAN_PAGES)
    include(cmake/ManPages.cmake)
endif()
