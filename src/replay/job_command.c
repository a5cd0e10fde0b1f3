#include "replay/job_command.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "replay/job_report.h"
#include "replay/options.h"
#include "replay/output.h"

#define HOSTS_MOST 10000

const struct flag_rule job_flags[] = {
    {"jobs", "FILE", "CSV: job_id,submission_time,duration,num_gpu[,\nuser,name,time_limit]"},
    {"hosts", "N", "how many hosts those jobs have"},
    {"gpus-per-host", "N", "default 8"},
    {"order", "fair|quick|easy|sjf,...", "default fair; the last two are baselines"},
    {"schedule", "FILE", "write job_id,start_time,hosts for each job"},
    {0},
};

struct command {
    const char *jobs, *schedule, *plot;
    struct replay_hosts hosts;
    struct job_run runs[REPLAY_ORDER_COUNT];
    size_t run_count;
    bool json;
};

static void command_clear(struct command *command)
{
    for (size_t i = 0; i < command->run_count; i++)
        job_run_clear(&command->runs[i]);
}

static int add_orders(struct command *command, const char *list, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, list, ',');
    for (size_t i = 0; i < names.count; i++) {
        int found = string_index(replay_order_names, REPLAY_ORDER_COUNT, names.items[i]);
        if (found < 0)
            return error_set(err, ERROR_INVALID, "--order: '%.80s' is not fair, quick, easy or sjf",
                             names.items[i]);
        for (size_t j = 0; j < command->run_count; j++) {
            if ((int)command->runs[j].order == found)
                return error_set(err, ERROR_INVALID, "--order: %s is named twice",
                                 replay_order_names[found]);
        }
        command->runs[command->run_count++].order = (enum replay_order)found;
    }
    return 0;
}

static int read_command(struct command *command, const struct arguments *arguments,
                        struct error *err)
{
    *command =
        (struct command){option_value(arguments, "jobs"), option_value(arguments, "schedule"),
                         option_value(arguments, "plot"), .hosts.gpus_each = 8,
                         .json = option_given(arguments, "json")};
    for (const struct flag *flag = arguments->options;
         flag < arguments->options + arguments->option_count; flag++) {
        if (flags_contain(pod_flags, flag->name))
            return error_set(err, ERROR_INVALID, "--%s is for --pods, and not for --jobs",
                             flag->name);
        if (string_equal(flag->name, "order") && add_orders(command, flag->value, err) < 0)
            return -1;
    }
    if (option_integer(arguments, "hosts", 1, HOSTS_MOST, &command->hosts.count, err) < 0 ||
        option_integer(arguments, "gpus-per-host", 1, NODE_MAX_GPUS, &command->hosts.gpus_each,
                       err) < 0)
        return -1;
    if (!command->hosts.count)
        return error_set(err, ERROR_INVALID, "--jobs needs --hosts N");
    if (command->schedule && command->run_count > 1)
        return error_set(err, ERROR_INVALID, "--schedule takes one order at a time");
    return command->run_count ? 0 : add_orders(command, "fair", err);
}

static int replay_jobs(struct command *command, struct error *err)
{
    const char *const inputs[] = {command->jobs, NULL};
    AUTO_JOB_TRACE struct job_trace trace = {0};
    AUTO_CLOSE int schedule = -1, plot = -1;
    if (job_trace_read(&trace, command->jobs, command->hosts.count * command->hosts.gpus_each,
                       err) < 0 ||
        output_open(command->schedule, inputs, &schedule, err) < 0 ||
        output_open(command->plot, inputs, &plot, err) < 0)
        return -1;
    for (size_t i = 0; i < command->run_count; i++)
        job_run_perform(&command->runs[i], &trace, command->hosts);

    const struct job_report report = {&trace, command->hosts, command->runs, command->run_count};
    AUTO_TEXT struct text out = {0};
    if (command->schedule) {
        job_report_schedule(&report, &out);
        if (output_finish(command->schedule, &schedule, &out, err) < 0)
            return -1;
    }
    if (command->plot) {
        job_report_plot(&report, basename(command->jobs), &out);
        if (output_finish(command->plot, &plot, &out, err) < 0)
            return -1;
    }
    (command->json ? job_report_json : job_report_table)(&report, &out);
    return fd_write_all(STDOUT_FILENO, out.data, out.length, err);
}

int job_command_run(const struct arguments *arguments)
{
    struct error err = {0};
    AUTO(command_clear) struct command command = {0};
    if (read_command(&command, arguments, &err) < 0)
        return program_misused(&replay_program, err.text);
    if (replay_jobs(&command, &err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
