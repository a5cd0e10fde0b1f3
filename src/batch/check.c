#include "batch/check.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/output.h"
#include "batch/script.h"

static json_t *report_on(const struct batch_client *client, batch_examiner *examine,
                         const char *path)
{
    AUTO_SUBMISSION struct batch_submission submission;
    struct batch_diagnostics *diags = &submission.diags;
    struct error err;
    if (batch_submission_open(&submission, client, &err) < 0 ||
        batch_script_read(path, &submission.script, &err) < 0) {
        batch_refuse(diags, BATCH_COMMAND_LINE, "%s", err.text);
        text_clear(&submission.script);
    } else if (batch_script_is_blank(submission.script.data)) {
        batch_refuse(diags, BATCH_COMMAND_LINE, "the script is empty");
    }
    submission.job.name = xstrdup(basename(path));

    json_t *report = json_pack("{so}", "path", json_from_bytes(path));
    json_object_update_new(report, examine(client, &submission));
    const struct batch_resources *resources = &submission.plan.resources;
    if (submission.plan.resources_known)
        batch_properties_check(&client->config->pbs, resources, client->dialect->submit_command,
                               diags);
    batch_submission_lint(&submission, false);
    json_object_update_new(
        report, json_pack("{so so so}", "walltime_s",
                          json_known(resources->walltime_s ? resources->walltime_s : UNKNOWN),
                          "warnings", json_from_strings(&diags->warnings), "errors",
                          json_from_strings(&diags->errors)));
    return report;
}

static void print_diagnostics(const json_t *report, const char *key, const char *label)
{
    AUTO_STRINGS struct strings diags = {0};
    json_to_strings(json_object_get(report, key), &diags);
    for (size_t i = 0; i < diags.count; i++)
        print_line("  %s: %s", label, diags.items[i]);
}

static void add_count(struct text *summary, const json_t *report, const char *key, const char *noun)
{
    int64_t count = json_get_integer(report, key, UNKNOWN);
    if (count == UNKNOWN)
        text_addf(summary, "some %ss", noun);
    else
        text_addf(summary, "%" PRId64 " %s%s", count, noun, plural(count));
}

static void summarise(const json_t *report, struct text *summary)
{
    text_add(summary, " ");
    add_count(summary, report, "gpus_total", "GPU");
    text_add(summary, " and ");
    add_count(summary, report, "cpus_total", "CPU");
    if (json_is_integer(json_object_get(report, "tasks"))) {
        text_add(summary, " for ");
        add_count(summary, report, "tasks", "task");
    }
    text_add(summary, " on ");
    if (json_is_integer(json_object_get(report, "hosts")))
        add_count(summary, report, "hosts", "host");
    else
        text_add(summary, "any hosts");
    if (json_get_string(report, "mode", NULL))
        text_addf(summary, ", mode %s", json_get_string(report, "mode", ""));
    int64_t walltime_s = json_get_integer(report, "walltime_s", UNKNOWN);
    if (walltime_s != UNKNOWN)
        text_addf(summary, ", for up to %s", duration_label(walltime_s).text);
    if (json_is_integer(json_object_get(report, "array_members"))) {
        text_add(summary, ", in each of ");
        add_count(summary, report, "array_members", "job");
    }
}

static void print_report(const json_t *report)
{
    AUTO_TEXT struct text summary = {0};
    if (json_is_integer(json_object_get(report, "gpus_total")) ||
        !json_array_size(json_object_get(report, "errors")))
        summarise(report, &summary);
    print_line("%s:%s", cell_of(report, "path").text, text_get(&summary));
    print_diagnostics(report, "warnings", "warning");
    print_diagnostics(report, "errors", "error");
}

int batch_check(const struct batch_client *client, batch_examiner *examine, char *const *paths,
                bool json)
{
    bool failed = false;
    AUTO_JSON json_t *document = json_pack("{s[]}", "scripts");
    for (size_t i = 0; paths[i]; i++) {
        json_t *report = report_on(client, examine, paths[i]);
        failed = failed || json_array_size(json_object_get(report, "errors"));
        if (!json)
            print_report(report);
        json_array_append_new(json_object_get(document, "scripts"), report);
    }
    if (json)
        print_json(document);
    return failed;
}
