/* gpulot pbs check: what scripts would ask for and what would not carry over, with no daemon. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/document.h"
#include "base/log.h"
#include "base/output.h"
#include "base/spelling.h"
#include "pbs/commands.h"
#include "pbs/directives.h"

static void examine(const struct pbs_door *door, const char *path, struct pbs_plan *plan,
                    struct pbs_findings *findings)
{
    AUTO_TEXT struct text script = {0};
    struct error err;
    if (document_read(path, PBS_SCRIPT_MAX_BYTES, &script, &err) < 0) {
        pbs_refuse(findings, PBS_COMMAND_LINE, "%s", err.text);
        return;
    }
    if (!script.data[strspn(script.data, " \t\n")])
        pbs_refuse(findings, PBS_COMMAND_LINE, "the script is empty");
    AUTO_OPTIONS struct pbs_options options = {0};
    pbs_directives_read(script.data, pbs_directive_prefix(NULL), &options, findings);
    struct pbs_context context = pbs_door_context(door);
    context.user = NULL; /* the scripts are other people's */
    pbs_plan_make(plan, &options, &context, findings);
    if (plan->demand_known)
        pbs_properties_check(context.config, &plan->demand, findings);
}

static json_t *report_on(const struct pbs_door *door, const char *path)
{
    AUTO_PLAN struct pbs_plan plan = {0};
    AUTO_FINDINGS struct pbs_findings findings = {0};
    examine(door, path, &plan, &findings);
    const struct pbs_demand *demand = &plan.demand;
    struct pbs_totals totals = pbs_demand_totals(demand);
    bool known = plan.demand_known;
    return json_pack("{so so so so ss? so so so}", "path", json_from_bytes(path), "hosts",
                     json_known(known ? demand->hosts : UNKNOWN), "gpus_total",
                     json_known(known ? totals.gpus : UNKNOWN), "cpus_total",
                     json_known(known ? totals.cpus : UNKNOWN), "mode",
                     known ? pbs_mode_name(demand->mode) : NULL, "walltime_s",
                     json_known(demand->walltime_s ? demand->walltime_s : UNKNOWN), "warnings",
                     json_from_strings(&findings.warnings), "errors",
                     json_from_strings(&findings.errors));
}

static void print_findings(const json_t *report, const char *key, const char *label)
{
    AUTO_STRINGS struct strings findings = {0};
    json_to_strings(json_object_get(report, key), &findings);
    for (size_t i = 0; i < findings.count; i++)
        print_line("  %s: %s", label, findings.items[i]);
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
    print_findings(report, "warnings", "warning");
    print_findings(report, "errors", "error");
}

int pbs_check(struct pbs_door *door, int argc, char **argv)
{
    AUTO_STRINGS struct strings paths = {0};
    bool json = false, flags_ended = false, failed = false;
    for (int i = 1; i < argc; i++) {
        if (flags_ended || argv[i][0] != '-' || !argv[i][1]) {
            strings_add(&paths, argv[i]);
        } else if (string_equal(argv[i], "--json") || string_equal(argv[i], "--")) {
            *(argv[i][2] ? &json : &flags_ended) = true;
        } else {
            struct spelling spelling = {.typed = argv[i]};
            spelling_offer(&spelling, "--json");
            log_notice("unknown flag '%.80s'%s", argv[i], spelling_hint(&spelling).text);
            return PBS_MISUSED;
        }
    }
    if (!paths.count)
        return PBS_MISUSED;
    AUTO_JSON json_t *document = json_pack("{s[]}", "scripts");
    for (size_t i = 0; i < paths.count; i++) {
        json_t *report = report_on(door, paths.items[i]);
        failed = failed || json_array_size(json_object_get(report, "errors"));
        if (!json)
            print_report(report);
        json_array_append_new(json_object_get(document, "scripts"), report);
    }
    if (json)
        print_json(document);
    return failed;
}
