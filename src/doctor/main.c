/* gpulot-doctor - says what keeps this host's cards from being used well, and what to do. */
#include <errno.h>
#include <stdio.h>

#include "base/help.h"
#include "base/log.h"
#include "base/output.h"
#include "doctor/exam.h"
#include "probe/probe.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: gpulot doctor [--json]\n"
    "  check the driver, cards, permissions, cgroups, settings and other managers\n"
    "\n"
    "Each finding comes with its remedy. It exits 1 if any is an error, and changes\n"
    "no setting.\n"
    "\n"
    "Flags:\n"
    "  --json   report as JSON\n"
    "\n"
    "Examples:\n"
    "  gpulot doctor\n"
    "  gpulot doctor --json | jq '.findings[] | select(.level != \"ok\")'\n";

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
    AUTO(exam_close) struct exam exam;
    if (exam_open(&exam, err) < 0)
        return -1;
    if (exam.instance.host.machine_file)
        log_notice("simulating %s", exam.instance.host.machine_file);
    exam_perform(&exam);
    AUTO_JSON json_t *report = json_pack("{sO}", "findings", exam.findings);
    if (as_json)
        print_json(report);
    else
        print_findings(exam.findings);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_errno(err, errno, "cannot write to standard output");
    return exam.worst == LEVEL_ERROR;
}

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    bool as_json = false;
    for (int i = 1; i < argc; i++) {
        if (string_equal(argv[i], "--help") || string_equal(argv[i], "-h"))
            return fputs(usage, stdout) < 0;
        if (!string_equal(argv[i], "--json")) {
            log_notice("unexpected '%.80s'; 'gpulot doctor' takes only --json%s", argv[i],
                       help_hint(usage, argv[i]).text);
            return EXIT_USAGE;
        }
        as_json = true;
    }
    struct error err;
    int status = diagnose(as_json, &err);
    if (status < 0)
        log_notice("%s", err.text);
    return status != 0;
}
