/* gpulot pbs check: reports each script's resources and diagnostics, with no daemon. */
#include <inttypes.h>

#include "base/output.h"
#include "base/text_file.h"
#include "pbs/commands.h"
#include "pbs/directives.h"

static void examine(const struct pbs_client *client, const char *path, struct pbs_plan *plan,
                    struct pbs_diagnostics *diags)
{
    AUTO_TEXT struct text script = {0};
    struct error err;
    if (text_file_read(path, PBS_SCRIPT_MAX_BYTES, &script, &err) < 0) {
        pbs_refuse(diags, PBS_COMMAND_LINE, "%s", err.text);
        return;
    }
    if (!script.data[strspn(script.data, " \t\n")])
        pbs_refuse(diags, PBS_COMMAND_LINE, "the script is empty");
    AUTO_OPTIONS struct pbs_options options = {0};
    pbs_directives_read(script.data, pbs_directive_prefix(NULL), &options, diags);
    struct pbs_context context = pbs_client_context(client);
    context.user = NULL; /* the scripts are other people's */
    pbs_plan_make(plan, &options, &context, diags);
    if (plan->resources_known)
        pbs_properties_check(context.config, &plan->resources, diags);
}

static json_t *report_on(const struct pbs_client *client, const char *path)
{
    AUTO_PLAN struct pbs_plan plan = {0};
    AUTO_DIAGNOSTICS struct pbs_diagnostics diags = {0};
    examine(client, path, &plan, &diags);
    const struct pbs_resources *resources = &plan.resources;
    struct pbs_totals totals = pbs_resources_totals(resources);
    bool known = plan.resources_known;
    return json_pack("{so so so so ss? so so so}", "path", json_from_bytes(path), "hosts",
                     json_known(known ? resources->hosts : UNKNOWN), "gpus_total",
                     json_known(known ? totals.gpus : UNKNOWN), "cpus_total",
                     json_known(known ? totals.cpus : UNKNOWN), "mode",
                     known ? pbs_mode_name(resources->mode) : NULL, "walltime_s",
                     json_known(resources->walltime_s ? resources->walltime_s : UNKNOWN),
                     "warnings", json_from_strings(&diags.warnings), "errors",
                     json_from_strings(&diags.errors));
}

static void print_diagnostics(const json_t *report, const char *key, const char *label)
{
    AUTO_STRINGS struct strings diags = {0};
    json_to_strings(json_object_get(report, key), &diags);
    for (size_t i = 0; i < diags.count; i++)
        print_line("  %s: %s", label, diags.items[i]);
}

static void print_report(const json_t *report)
{
    int64_t gpus = json_get_integer(report, "gpus_total", UNKNOWN);
    int64_t cpus = json_get_integer(report, "cpus_total", UNKNOWN);
    int64_t hosts = json_get_integer(report, "hosts", UNKNOWN);
    int64_t walltime_s = json_get_integer(report, "walltime_s", UNKNOWN);
    AUTO_TEXT struct text summary = {0};
    if (gpus != UNKNOWN) {
        text_addf(&summary, " %" PRId64 " GPU%s and %" PRId64 " CPU%s on ", gpus, plural(gpus),
                  cpus, plural(cpus));
        if (hosts == UNKNOWN)
            text_add(&summary, "any hosts");
        else
            text_addf(&summary, "%" PRId64 " host%s", hosts, plural(hosts));
        if (json_get_string(report, "mode", NULL))
            text_addf(&summary, ", mode %s", json_get_string(report, "mode", ""));
        if (walltime_s != UNKNOWN)
            text_addf(&summary, ", for up to %s", duration_label(walltime_s).text);
    }
    print_line("%s:%s", cell_of(report, "path").text, text_get(&summary));
    print_diagnostics(report, "warnings", "warning");
    print_diagnostics(report, "errors", "error");
}

int pbs_check(const struct pbs_client *client, char *const *paths, bool json)
{
    bool failed = false;
    AUTO_JSON json_t *document = json_pack("{s[]}", "scripts");
    for (size_t i = 0; paths[i]; i++) {
        json_t *report = report_on(client, paths[i]);
        failed = failed || json_array_size(json_object_get(report, "errors"));
        if (!json)
            print_report(report);
        json_array_append_new(json_object_get(document, "scripts"), report);
    }
    if (json)
        print_json(document);
    return failed;
}
