include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.77)
pkg_check_modules(HTTPS REQUIRED IMPORTED_TARGET libevent_extra libevent_openssl openssl)

gpulot_messages(kubelet_messages node/kubelet.proto)
gpulot_component(kube USES grpc place plugin probe kubelet_messages PkgConfig::CURL PkgConfig::HTTPS)

add_executable(gpulot-kube main.c)
target_link_libraries(gpulot-kube PRIVATE kube)
