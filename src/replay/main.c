/* gpulot-replay - what `gpulot replay` executes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "replay/job_command.h"
#include "replay/options.h"
#include "replay/output.h"
#include "replay/report.h"

#define PROGRESS_EVERY_MS 2000

struct progress {
    size_t total;
    int64_t told_ms;
};

static void tell_progress(void *context, const struct trial *trial, size_t offered)
{
    struct progress *progress = context;
    int64_t now_ms = clock_steady_ms();
    if (now_ms - progress->told_ms < PROGRESS_EVERY_MS)
        return;
    progress->told_ms = now_ms;
    log_notice("%s: %zu%%, %zu of %zu pods offered", contender_names[trial->contender],
               100 * offered / progress->total, offered, progress->total);
}

static int perform_and_report(struct options *options, const struct scenario *scenario,
                              struct error *err)
{
    AUTO_CLOSE int placements = -1, plot = -1;
    const char *const inputs[] = {options->nodes, options->pods, NULL};
    if (output_open(options->placements, inputs, &placements, err) < 0 ||
        output_open(options->plot, inputs, &plot, err) < 0)
        return -1;
    struct progress progress = {scenario->arrival_count, clock_steady_ms()};
    for (size_t i = 0; i < options->trial_count; i++)
        trial_perform(&options->trials[i], scenario, tell_progress, &progress);

    AUTO_TEXT struct text out = {0};
    if (options->placements) {
        report_placements(scenario, options->trials, &out);
        if (output_finish(options->placements, &placements, &out, err) < 0)
            return -1;
    }
    if (options->plot) {
        report_plot(basename(options->pods), options->trials, options->trial_count, &out);
        if (output_finish(options->plot, &plot, &out, err) < 0)
            return -1;
    }
    (options->json ? report_json : report_table)(scenario, options->trials, options->trial_count,
                                                 &out);
    return fd_write_all(STDOUT_FILENO, out.data, out.length, err);
}

static int replay(struct options *options, struct error *err)
{
    AUTO_TRACE struct trace trace = {0};
    AUTO_SCENARIO struct scenario scenario = {0};
    if (trace_read(&trace, options->nodes, options->pods, err) < 0 ||
        scenario_make(&scenario, &trace, &options->settings, err) < 0)
        return -1;
    if (trace.warning)
        log_notice("%s", trace.warning);
    return perform_and_report(options, &scenario, err);
}

int main(int argc, char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&replay_program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    if (option_given(&arguments, "jobs"))
        return job_command_run(&arguments);
    struct error err = {0};
    struct options options;
    if (options_read(&options, &arguments, &err) < 0)
        return program_misused(&replay_program, err.text);
    int result = replay(&options, &err);
    if (result < 0)
        log_notice("%s", err.text);
    for (size_t i = 0; i < options.trial_count; i++)
        trial_clear(&options.trials[i]);
    return result < 0;
}
