#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

static bool with_times;

void log_with_times(void)
{
    with_times = true;
}

void log_notice(const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&message, format, arguments);
    va_end(arguments);

    AUTO_TEXT struct text out = {0};
    if (with_times) {
        char stamp[32];
        time_t now = time(NULL);
        strftime(stamp, sizeof stamp, "%FT%TZ ", gmtime_r(&now, &(struct tm){0}));
        text_add(&out, stamp);
    }
    text_addf(&out, "%s: ", program_invocation_short_name);
    for (char *rest = message.data; rest;) {
        text_add_printable(&out, strsep(&rest, "\n"));
        text_add(&out, "\n");
    }
    fputs(text_get(&out), stderr);
}
