include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)

gpulot_messages(nomad_messages nomad.proto)
gpulot_component(nomad USES grpc plugin probe nomad_messages PkgConfig::MSGPACK)

add_executable(gpulot-nomad main.c)
target_link_libraries(gpulot-nomad PRIVATE nomad)
