# gpulot_fuzzer(NAME lib...)
#
# Makes the program fuzz_NAME from fuzz_NAME.c. With GPULOT_FUZZ libFuzzer drives it; otherwise it
# replays the files that it is given, with any compiler.
function(gpulot_fuzzer name)
    add_executable(fuzz_${name} fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz ${ARGN})
    set_target_properties(fuzz_${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
add_library(fuzz STATIC fuzz.c)
target_link_libraries(fuzz PUBLIC base)
if(GPULOT_FUZZ)
    target_link_options(fuzz INTERFACE -fsanitize=fuzzer)
else()
    target_sources(fuzz PRIVATE replay.c)
endif()

gpulot_fuzzer(dra kube)
gpulot_fuzzer(grpc grpc echo_messages)
gpulot_fuzzer(job cluster_proto)
gpulot_fuzzer(kube kube)
gpulot_fuzzer(lists cli replay)
gpulot_fuzzer(machine sim)
gpulot_fuzzer(message nomad launch)
gpulot_fuzzer(notation pbs nvml)
gpulot_fuzzer(pbs pbs)
gpulot_fuzzer(request pbs place)
gpulot_fuzzer(settings kube nomad)
gpulot_fuzzer(slurm slurm)
gpulot_fuzzer(web web)
