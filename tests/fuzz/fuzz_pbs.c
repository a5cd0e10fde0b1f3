/* A PBS script, with its resource lists. One with no error must make a request that the daemon can
 * read, for all that was counted, and must ask for the same when qalter reads it back. */
#include "base/text_file.h"
#include "batch/layout.h"
#include "config/config.h"
#include "fuzz.h"
#include "pbs/directives.h"
#include "pbs/paths.h"
#include "pbs/plan.h"
#include "request/request_json.h"

static const char settings[] =
    "pbs:\n"
    "  properties: {box: [fat, ib]}\n"
    "  queues:\n"
    "    batch:\n"
    "    gpu: {defaults: {gpus: 1, walltime: 3600}, limits: {gpus: 4, walltime: 7d}}\n";

static json_t *request_of(const struct batch_plan *plan, const struct pbs_config *config)
{
    AUTO_REQUEST struct request *request = batch_resources_request(&plan->resources, 4);
    CHECK(request_gpus(request) == batch_resources_totals(&plan->resources).gpus);
    AUTO_JSON json_t *json = request_to_json(request);
    AUTO_REQUEST struct request *read = request_from_json(json, NULL);
    CHECK(read);

    AUTO_JSON json_t *nodes =
        json_pack("[{ss si s[{ss}{ss}]} {ss si}]", "host", "box", "cpus", 32, "gpus", "name",
                  "NVIDIA A100", "name", "GeForce GTX 1080 Ti", "host", "other", "cpus", 8);
    AUTO_HOSTS struct batch_hosts hosts = {.own = "box", .listing = "pbsnodes", .clustered = true};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    batch_hosts_read(&hosts, nodes, config);
    CHECK((batch_hosts_match(&hosts, &plan->resources, request, &diags) < 0) ==
          (diags.error_count > 0));
    AUTO_REQUEST struct request *laid =
        !diags.error_count && batch_needs_layout(&plan->resources)
            ? batch_lay_out(&hosts, &plan->resources, request, false, &diags)
            : NULL;
    CHECK(!laid || (request_gpus(laid) == request_gpus(request) && request_check(laid, NULL) == 0));
    batch_properties_check(config, &plan->resources, "qsub", &diags);
    return TAKE(json);
}

static void check_stored(const struct batch_plan *plan, const struct batch_options *options,
                         const struct batch_context *context)
{
    AUTO_JSON json_t *stored = batch_options_to_json(options, pbs_option_is_stored);
    AUTO_OPTIONS struct batch_options read = {0};
    batch_options_from_json(&read, stored, pbs_option_is_stored);
    AUTO_PLAN struct batch_plan again = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    pbs_plan_make(&again, &read, context, &diags);
    CHECK(diags.error_count == 0);
    check_same_json(request_of(plan, context->config), request_of(&again, context->config));
}

static bool is_folder(const char *path)
{
    return string_equal(path, "/work");
}

static void check_paths(const struct batch_options *options)
{
    AUTO_TEXT struct text environment = {0};
    text_add_bytes(&environment, "USER=guest", sizeof "USER=guest");
    struct pbs_path_facts facts = {options, "name",       {12, 3},  "/work",
                                   "/home", &environment, is_folder};
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++) {
        AUTO_FREE char *path = pbs_path_of(&facts, stream);
        CHECK(*path == '/');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct config *config;
    config = config ? config : config_parse(settings, NULL);
    CHECK(config);
    AUTO_TEXT struct text script = {0};
    text_add_bytes(&script, bytes, length);
    if (text_file_decode(&script, NULL) < 0)
        return 0;

    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    AUTO_PLAN struct batch_plan plan = {0};
    struct batch_context context = {&config->pbs, "box", "box", "guest", 1800000000};
    pbs_directives_read(script.data, "#PBS", &options, &diags);
    pbs_plan_make(&plan, &options, &context, &diags);
    CHECK(diags.warnings.count <= BATCH_DIAGNOSTICS_MOST + 1);
    CHECK(diags.errors.count <= BATCH_DIAGNOSTICS_MOST + 1);
    if (diags.error_count)
        return 0;
    CHECK(plan.resources_known);
    check_stored(&plan, &options, &context);
    check_paths(&options);
    return 0;
}
