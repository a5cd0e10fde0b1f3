#include "pbs/listing.h"

#include <stdio.h>

#include "base/output.h"
#include "pbs/job_attributes.h"

#define NAME_COLUMNS 16

/* One word, since programs split these lines at blanks; "--" if it is absent. */
static struct cell word_of(const json_t *object, const char *key)
{
    struct cell cell = {"--"};
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, cell_of(object, key).text);
    if (json_object_get(object, key))
        STRING_COPY(cell.text, text_get(&printable));
    for (char *blank = cell.text; (blank = strchr(blank, ' '));)
        *blank = '_';
    return cell;
}

static struct cell user_of(const json_t *attributes)
{
    struct cell cell = word_of(attributes, "Job_Owner");
    cell.text[strcspn(cell.text, "@")] = '\0';
    return cell;
}

/* A long name keeps its tail, where sweeps differ. */
static struct cell name_of(const json_t *attributes, struct pbs_columns columns)
{
    struct cell name = word_of(attributes, "Job_Name");
    if (columns.whole_names)
        return name;
    size_t length = strlen(name.text);
    const char *tail = name.text + (length > NAME_COLUMNS ? length - NAME_COLUMNS + 3 : 0);
    while (((unsigned char)*tail & 0xc0) == 0x80)
        tail++;
    struct cell cut;
    snprintf(cut.text, sizeof cut.text, "%s%.16s", tail == name.text ? "" : "...", tail);
    return cut;
}

void pbs_list_briefly(json_t *records, struct pbs_columns columns)
{
    if (json_object_size(records))
        printf("Job ID                    Name             User            %8s S Queue\n"
               "------------------------- ---------------- --------------- -------- - -----\n",
               columns.percent ? "% done" : "Time Use");
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job)
        print_line("%-25s %-16s %-15s %8s %s %s", id, name_of(job, columns).text, user_of(job).text,
                   columns.percent
                       ? word_of(job, "percent_done").text
                       : json_get_string(json_object_get(job, "resources_used"), "walltime", "0"),
                   word_of(job, "job_state").text, word_of(job, "queue").text);
}

/* One word: the time if it is today, the weekday and time within a week, and otherwise the date. */
static struct label estimate_of(const json_t *job)
{
    struct label label = {"--"};
    time_t when = pbs_record_estimate_s(job), now = time(NULL);
    struct tm fields, today;
    if (when == UNKNOWN || !localtime_r(&when, &fields) || !localtime_r(&now, &today))
        return label;
    if (when - now > (time_t)6 * 86400)
        strftime(label.text, sizeof label.text, "%F", &fields);
    else if (fields.tm_yday != today.tm_yday)
        strftime(label.text, sizeof label.text, "%a_%R", &fields);
    else
        strftime(label.text, sizeof label.text, "%R", &fields);
    return label;
}

#define WIDE_ROW "%-23s %-11s %-8s %-16s %6s %5s %6s %9s %9s %1s %9s%s"

static void list_job_widely(const char *id, const json_t *job, struct pbs_columns columns)
{
    const json_t *asked = json_object_get(job, "Resource_List");
    const char *notes[] = {columns.hosts ? json_get_string(job, "exec_host", "--") : NULL,
                           columns.comments ? json_get_string(job, "comment", "--") : NULL};
    AUTO_TEXT struct text beside = {0};
    for (size_t i = 0; columns.one_line && i < ARRAY_LEN(notes); i++) {
        if (notes[i])
            text_addf(&beside, "   %s", notes[i]);
    }
    print_line(WIDE_ROW, id, user_of(job).text, word_of(job, "queue").text,
               name_of(job, columns).text, "--", word_of(asked, "nodect").text,
               word_of(asked, "ncpus").text, word_of(asked, "mem").text,
               word_of(asked, "walltime").text, word_of(job, "job_state").text,
               columns.estimates ? estimate_of(job).text
                                 : word_of(json_object_get(job, "resources_used"), "walltime").text,
               text_get(&beside));
    for (size_t i = 0; !columns.one_line && i < ARRAY_LEN(notes); i++) {
        if (notes[i])
            print_line("   %s", notes[i]);
    }
}

void pbs_list_widely(json_t *records, const char *server, struct pbs_columns columns)
{
    if (json_object_size(records) == 0)
        return;
    putchar('\n');
    print_line("%s:", server);
    print_line(WIDE_ROW, "", "", "", "", "", "", "", "Req'd", "Req'd", "",
               columns.estimates ? "Est Start" : "Elap", "");
    print_line(WIDE_ROW, "Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK", "Memory",
               "Time", "S", "Time", "");
    puts("----------------------- ----------- -------- ---------------- ------ ----- ------ "
         "--------- --------- - ---------");
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job)
        list_job_widely(id, job, columns);
}
