#include "nomad/log.h"

#include "base/text.h"
#include "nomad/warnings.h"

static void write_line(const char *line)
{
    AUTO_TEXT struct text out = {0};
    text_add_printable(&out, line);
    text_add(&out, "\n");
    fputs(text_get(&out), stderr);
}

void nomad_log(const char *level, const char *format, ...)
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
        if (i > 0 && device->entry == device[-1].entry)
            continue;
        if (device->verdict.health == HEALTH_HEALTHY)
            strings_addf(lines, "[INFO] %s is offered in " DEVICE_VENDOR "/%s/%s",
                         device->entry->uuid, group->type, group->name);
        else
            strings_addf(lines, "[WARN] %s is unhealthy: %s", device->entry->uuid,
                         device->verdict.reason);
    }
}

void nomad_log_devices(struct strings *logged, const struct device_list *list,
                       const struct options *options, const struct node *node)
{
    AUTO_STRINGS struct strings warnings = {0};
    warnings_make(list, options, node, &warnings);
    struct strings lines = {0};
    for (size_t i = 0; i < warnings.count; i++)
        strings_addf(&lines, "[WARN] %s", warnings.items[i]);
    for (size_t i = 0; i < list->group_count; i++)
        describe_group(&list->groups[i], &lines);
    for (size_t i = 0; i < lines.count; i++) {
        if (!strings_contain(logged, lines.items[i]))
            write_line(lines.items[i]);
    }
    strings_clear(logged);
    *logged = lines;
}
