/* Lists in files: a sweep, and a trace whose one table serves for both its nodes and its pods. A
 * sweep must read back, a trace's sums must agree with its rows, and every job of a list must
 * start. */
#include "cli/sweep.h"
#include "fuzz.h"
#include "replay/job_replay.h"
#include "replay/trace.h"

static void try_sweep(const char *path, struct error *err)
{
    AUTO_JSON json_t *commands = sweep_read(path, err);
    if (!accepted(commands, err))
        return;
    AUTO_STRINGS struct strings lines = {0};
    strings_add(&lines, "# so that no first command is taken for a byte-order mark");
    CHECK(json_to_strings(commands, &lines) && lines.count > 1);
    AUTO_FREE char *joined = strings_join(&lines, "\r\n");
    AUTO_FILE struct fuzz_file file = fuzz_file_make(joined, strlen(joined));
    check_same_json(TAKE(commands), sweep_read(file.path, err));
}

static void check_nodes(const struct trace *trace)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < trace->node_count; i++) {
        struct node *node = trace_node_make(&trace->nodes[i], i);
        CHECK(node->cpu_milli >= 0 && node->ram_mib >= 0 && node->gpu_count <= NODE_MAX_GPUS);
        gpus += (int64_t)node->gpu_count;
        node_free(node);
    }
    CHECK(gpus > 0 && gpus == trace->gpu_count);
}

static void check_pods(const struct trace *trace)
{
    size_t pods = 0;
    int64_t demand_milli = 0;
    for (size_t i = 0; i < trace->shape_count; i++) {
        const struct trace_shape *shape = trace->shapes[i];
        CHECK(request_check(shape->request, NULL) == 0);
        CHECK(shape->demand_milli <= request_gpus(shape->request) * WHOLE_MILLI);
        pods += shape->pod_count;
        demand_milli += shape->demand_milli * (int64_t)shape->pod_count;
    }
    CHECK(pods > 0 && pods == trace->pod_count && demand_milli == trace->demand_milli);
}

static void try_trace(const char *path, struct error *err)
{
    AUTO_TRACE struct trace trace = {0};
    bool read = trace_read(&trace, path, path, err) == 0;
    CHECK(read || string_starts(err->text, path));
    if (accepted(read, err)) {
        check_nodes(&trace);
        check_pods(&trace);
    }
}

static void try_jobs(const char *path, struct error *err)
{
    const struct replay_hosts hosts = {2, 4};
    AUTO_JOB_TRACE struct job_trace trace = {0};
    bool read = job_trace_read(&trace, path, hosts.count * hosts.gpus_each, err) == 0;
    CHECK(read || string_starts(err->text, path));
    if (!accepted(read, err))
        return;
    for (enum replay_order order = 0; order < REPLAY_ORDER_COUNT; order++) {
        AUTO(job_run_clear) struct job_run run = {.order = order};
        job_run_perform(&run, &trace, hosts);
        for (size_t i = 0; i < trace.count; i++)
            CHECK(run.jobs[i].hosts && run.jobs[i].started_ms >= trace.jobs[i].submitted_ms);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FILE struct fuzz_file file = fuzz_file_make(bytes, length);
    struct error err = {0};
    try_sweep(file.path, &err);
    try_trace(file.path, &err);
    try_jobs(file.path, &err);
    return 0;
}
