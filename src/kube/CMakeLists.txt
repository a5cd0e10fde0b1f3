include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.80)

gpulot_messages(kubelet_messages device/kubelet.proto)
gpulot_component(kube USES grpc http place plugin probe kubelet_messages PkgConfig::CURL)

add_executable(gpulot-kube main.c)
target_link_libraries(gpulot-kube PRIVATE kube)
