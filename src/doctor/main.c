/* gpulot-doctor - reports problems with this host's cards and setup, and their remedies. */
#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/output.h"
#include "base/program.h"
#include "doctor/context.h"
#include "probe/probe.h"

static const struct flag_rule flags[] = {{"json", NULL, "report as JSON"}, {0}};

static const struct program program = {
    .name = "gpulot doctor",
    .synopsis = "[--json]",
    .summary = "check the driver, cards, permissions, cgroups, settings and other managers",
    .details = "Each finding comes with its remedy. It exits 1 if any is an error, and changes\n"
               "no setting.\n",
    .examples = "  gpulot doctor\n"
                "  gpulot doctor --json | jq '.findings[] | select(.level != \"ok\")'\n",
    .syntax.options = {flags},
};

static void print_findings(const json_t *findings)
{
    static const char *const heading[] = {"CHECK", "RESULT", "FINDING"};
    struct table table = {.columns = ARRAY_LEN(heading), .whole = true};
    table_add_all(&table, heading);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        table_add(&table, "%s", cell_of(finding, "check").text);
        table_add(&table, "%s", cell_of(finding, "level").text);
        table_add(&table, "%s", cell_of(finding, "message").text);
        if (!json_get_string(finding, "remedy", NULL))
            continue;
        table_add(&table, "%s", "");
        table_add(&table, "remedy");
        table_add(&table, "%s", cell_of(finding, "remedy").text);
    }
    table_print(&table);
}

static int diagnose(bool as_json, struct error *err)
{
    AUTO(context_close) struct context context;
    if (context_open(&context, err) < 0)
        return -1;
    if (context.instance.host.machine_file)
        log_notice("simulating %s", context.instance.host.machine_file);
    context_run_checks(&context);
    AUTO_JSON json_t *report = json_pack("{sO}", "findings", context.findings);
    if (as_json)
        print_json(report);
    else
        print_findings(context.findings);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_errno(err, errno, "cannot write to standard output");
    return context.worst == LEVEL_ERROR;
}

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    struct error err;
    status = diagnose(option_given(&arguments, "json"), &err);
    if (status < 0)
        log_notice("%s", err.text);
    return status != 0;
}
