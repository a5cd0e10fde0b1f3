#include "nomad/journal.h"

#include "base/text.h"
#include "nomad/remarks.h"

static void write_line(const char *line)
{
    AUTO_TEXT struct text out = {0};
    text_add_printable(&out, line);
    text_add(&out, "\n");
    fputs(text_get(&out), stderr);
}

void journal_write(const char *level, const char *format, ...)
{
    AUTO_TEXT struct text line = {0};
    text_addf(&line, "[%s] ", level);
    va_list arguments;
    va_start(arguments, format);
    text_addv(&line, format, arguments);
    va_end(arguments);
    write_line(text_get(&line));
}

static void describe_group(const struct group *group, struct strings *lines)
{
    for (size_t i = 0; i < group->device_count; i++) {
        const struct device *device = &group->devices[i];
        if (i > 0 && device->member == device[-1].member)
            continue;
        if (device->verdict.health == HEALTH_HEALTHY)
            strings_addf(lines, "[INFO] %s is offered in " OFFER_VENDOR "/%s/%s",
                         device->member->uuid, group->type, group->name);
        else
            strings_addf(lines, "[WARN] %s is unhealthy: %s", device->member->uuid,
                         device->verdict.reason);
    }
}

void journal_offer(struct strings *said, const struct offer *offer, const struct options *options,
                   const struct node *node)
{
    AUTO_STRINGS struct strings remarks = {0};
    remarks_make(offer, options, node, &remarks);
    struct strings lines = {0};
    for (size_t i = 0; i < remarks.count; i++)
        strings_addf(&lines, "[WARN] %s", remarks.items[i]);
    for (size_t i = 0; i < offer->group_count; i++)
        describe_group(&offer->groups[i], &lines);
    for (size_t i = 0; i < lines.count; i++) {
        if (!strings_contain(said, lines.items[i]))
            write_line(lines.items[i]);
    }
    strings_clear(said);
    *said = lines;
}
