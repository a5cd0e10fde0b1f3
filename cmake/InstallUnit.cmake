# Run by `cmake --install`: installs the systemd unit `unit`, made to name the installed gpulotd.
get_filename_component(program "${CMAKE_INSTALL_PREFIX}/bin/gpulotd" ABSOLUTE)
string(REPLACE "%" "%%" program "${program}")
if(program MATCHES " ")
    set(program "\"${program}\"")
endif()
file(READ "${unit}" text)
string(REPLACE "/usr/local/bin/gpulotd" "${program}" text "${text}")

# Installing it plainly first sets its mode, and enters it in the manifest.
set(folder "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")
file(INSTALL "${unit}" DESTINATION "${folder}")
file(WRITE "$ENV{DESTDIR}${folder}/gpulotd.service" "${text}")
