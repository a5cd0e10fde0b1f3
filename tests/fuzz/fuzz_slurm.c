/* A Slurm script, and each of Slurm's notations. A script with no error must make a request that
 * the daemon can read, for all that was counted, and a step in its job must stay within the job. */
#include "base/text_file.h"
#include "batch/host.h"
#include "batch/lint.h"
#include "config/config.h"
#include "fuzz.h"
#include "request/request_json.h"
#include "slurm/format.h"
#include "slurm/hostlist.h"
#include "slurm/job.h"
#include "slurm/notation.h"
#include "slurm/paths.h"
#include "slurm/plan.h"
#include "slurm/step_options.h"
#include "slurm/variables.h"

#define NOW 1800000000

static const char settings[] =
    "pbs:\n"
    "  queues:\n"
    "    batch:\n"
    "    gpu: {defaults: {gpus: 1, walltime: 3600}, limits: {gpus: 4, walltime: 7d}}\n";

static void check_hostlist(const char *text)
{
    AUTO_STRINGS struct strings hosts = {0}, again = {0};
    struct error err = {0};
    if (!accepted(slurm_hostlist_expand(text, &hosts, &err) == 0, &err))
        return;
    AUTO_FREE char *list = slurm_hostlist_compress(&hosts);
    CHECK(slurm_hostlist_expand(list ? list : "", &again, NULL) == 0 && again.count == hosts.count);
    for (size_t i = 0; i < hosts.count; i++)
        check_same(hosts.items[i], again.items[i]);
}

static void check_notations(const char *text)
{
    struct error err = {0};
    int64_t value = 0, again = 0;
    if (accepted(slurm_time_parse(text, &value, &err) == 0, &err) && value)
        CHECK(slurm_time_parse(slurm_time_label(value).text, &again, NULL) == 0 && again == value);
    if (accepted(slurm_size_parse(text, &value, &err) == 0, &err))
        CHECK(slurm_size_parse(slurm_size_label(value).text, &again, NULL) == 0 && again == value);
    accepted(slurm_moment_parse(text, NOW, true, &(time_t){0}, &err) == 0, &err);

    AUTO_IDS struct slurm_ids ids = {0};
    struct job_id read;
    if (accepted(slurm_ids_parse(&ids, text, &err) == 0, &err) && ids.count)
        CHECK(slurm_id_parse(slurm_id_label(ids.items->job).text, &read, NULL) == 0 &&
              job_id_equal(read, ids.items->job));
    AUTO_TEXT struct text exported = {0};
    slurm_variables_export(text, &exported);
}

static void check_formats(const char *text)
{
    static const struct slurm_column columns[] = {
        {"id", 'i', "JobID", "JOBID", "", -12}, {"name", 'j', "Name", "NAME", "none", 10}, {0}};
    int (*const parsers[])(struct slurm_format *, const struct slurm_column *, const char *,
                           struct error *) = {slurm_format_parse, slurm_format_parse_names,
                                              slurm_format_parse_widths};
    struct error err = {0};
    for (size_t i = 0; i < ARRAY_LEN(parsers); i++) {
        AUTO(slurm_format_clear) struct slurm_format format = {0};
        if (accepted(parsers[i](&format, columns, text, &err) == 0, &err))
            CHECK(format.count <= SLURM_FIELDS_MOST);
    }
    AUTO_JSON json_t *rows = json_pack("[{ss} {ss}]", "id", "2", "name", "a");
    accepted(slurm_rows_sort(rows, columns, text, &err) == 0, &err);
}

static void check_request(struct batch_resources *resources, const struct pbs_config *config)
{
    AUTO_JSON json_t *nodes =
        json_pack("[{ss si s[{ss}{ss}]} {ss si}]", "host", "n1", "cpus", 32, "gpus", "name",
                  "NVIDIA A100", "name", "Tesla V100", "host", "n2", "cpus", 8);
    AUTO_HOSTS struct batch_hosts hosts = {.own = "n1", .listing = "sinfo", .clustered = true};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    batch_hosts_read(&hosts, nodes, config);
    if (batch_hosts_spread(&hosts, resources, &diags) < 0)
        return;
    struct batch_totals totals = batch_resources_totals(resources);
    CHECK(!resources->demand.tasks || totals.slots == resources->demand.tasks);
    CHECK(!resources->demand.gpus || totals.gpus == resources->demand.gpus);
    AUTO_REQUEST struct request *request = batch_resources_request(resources, 4);
    CHECK(request_gpus(request) == totals.gpus);
    AUTO_JSON json_t *json = request_to_json(request);
    struct error err = {0};
    AUTO_REQUEST struct request *read = request_from_json(json, &err);
    accepted(read, &err);
}

static void check_step(struct batch_options *options)
{
    static const struct batch_node nodes[] = {{"n1", 4, 8, .gpu_count = 4},
                                              {"n2", 2, 4, .gpu_count = 2}};
    static const struct slurm_use used[] = {{1, 2, 0x1}, {0}};
    AUTO_STEP struct slurm_step step = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    struct slurm_use got[ARRAY_LEN(nodes)];
    slurm_step_read(&step, options, nodes, ARRAY_LEN(nodes), &diags);
    if (diags.error_count || !slurm_step_place(&step.request, nodes, used, ARRAY_LEN(nodes), got))
        return;
    CHECK(got[0].tasks + got[1].tasks == step.request.tasks);
    for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
        CHECK(got[i].cards >> nodes[i].gpu_count == 0);
        CHECK(step.request.overlaps ||
              (!(got[i].cards & used[i].cards) && got[i].cpus + used[i].cpus <= nodes[i].cpus));
        CHECK(!(slurm_binding_apply(&step.binding, got[i].cards, 1) & ~got[i].cards));
    }
}

static void check_script(const char *script, const struct pbs_config *config)
{
    struct batch_job job = {&slurm_dialect,  {12, 3},         "name",
                            .home = "/home", .server = "box", .directory = "/work"};
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    AUTO_PLAN struct batch_plan plan = {0};
    slurm_directives_read(script, &options, &diags);
    slurm_plan_make(&plan, &(struct slurm_extras){0}, &options, SLURM_SBATCH,
                    &(struct batch_context){config, NULL, "box", "guest", NOW}, &diags);
    if (!diags.error_count) {
        CHECK(plan.resources_known);
        job.options = options;
        AUTO_FREE char *path =
            slurm_job_path(&job, slurm_job_pattern(&job, BATCH_ERRORS), "guest", "n1");
        CHECK(*path == '/');
        batch_lint(&(struct batch_lint){script, &job, &plan, .environment = &(struct text){0}},
                   &diags);
        check_request(&plan.resources, config);
    }
    CHECK(diags.warnings.count <= BATCH_DIAGNOSTICS_MOST + 1);
    check_step(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct config *config;
    config = config ? config : config_parse(settings, NULL);
    CHECK(config);
    AUTO_FREE char *text = fuzz_string(bytes, length);
    check_hostlist(text);
    check_notations(text);
    check_formats(text);

    AUTO_TEXT struct text script = {0};
    text_add_bytes(&script, bytes, length);
    if (text_file_decode(&script, NULL) == 0)
        check_script(text_get(&script), &config->pbs);
    return 0;
}
