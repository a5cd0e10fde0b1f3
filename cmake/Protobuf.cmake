# gpulot_messages(NAME FILE)
#
# Makes the static library NAME from the .proto FILE. Its users include "STEM.pb-c.h". The code is
# generated, so it is held to none of our warnings.
include_guard(GLOBAL)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C NAMES protoc-c protoc)
if(NOT PROTOC_C)
    message(FATAL_ERROR "protoc-c was not found; on Debian it is in protobuf-c-compiler")
endif()

function(gpulot_messages name file)
    get_filename_component(file ${file} ABSOLUTE)
    get_filename_component(folder ${file} DIRECTORY)
    get_filename_component(stem ${file} NAME_WE)
    set(out ${PROJECT_BINARY_DIR}/generated)
    file(MAKE_DIRECTORY ${out})
    add_custom_command(OUTPUT ${out}/${stem}.pb-c.c ${out}/${stem}.pb-c.h
                       COMMAND ${PROTOC_C} --proto_path=${folder} --c_out=${out} ${file}
                       DEPENDS ${file} VERBATIM)
    add_library(${name} STATIC ${out}/${stem}.pb-c.c)
    target_compile_options(${name} PRIVATE -w)
    target_include_directories(${name} SYSTEM PUBLIC ${out})
    target_link_libraries(${name} PUBLIC PkgConfig::PROTOBUF_C)
endfunction()
