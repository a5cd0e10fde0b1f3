include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)

gpulot_component(grpc USES base PkgConfig::EVENT PkgConfig::NGHTTP2 PkgConfig::PROTOBUF_C)

if(GPULOT_TESTS)
    gpulot_messages(echo_messages ${PROJECT_SOURCE_DIR}/tests/unit/grpc/echo.proto)
    foreach(test calls protocol)
        target_link_libraries(grpc_test_${test} PRIVATE echo_messages)
    endforeach()
    add_executable(grpc_caller ${PROJECT_SOURCE_DIR}/tests/e2e/grpc_caller.c)
    target_link_libraries(grpc_caller PRIVATE grpc echo_messages)
    set_target_properties(grpc_caller PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
