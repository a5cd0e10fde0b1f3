#include "batch/diagnostics.h"

#include "base/alloc.h"
#include "base/text.h"

static PRINTF(4, 0) void add(struct strings *list, size_t count, int line, const char *format,
                             va_list arguments)
{
    if (count > BATCH_DIAGNOSTICS_MOST) {
        if (list->count == BATCH_DIAGNOSTICS_MOST)
            strings_add(list, "");
        free(list->items[BATCH_DIAGNOSTICS_MOST]);
        list->items[BATCH_DIAGNOSTICS_MOST] =
            xasprintf("and %zu more", count - BATCH_DIAGNOSTICS_MOST);
        return;
    }
    AUTO_TEXT struct text text = {0};
    if (line > 0)
        text_addf(&text, "line %d: ", line);
    else if (line == BATCH_QUEUE_DEFAULT)
        text_add(&text, "the queue's defaults in gpulot.yaml: ");
    text_addv(&text, format, arguments);
    strings_add(list, text_get(&text));
}

void batch_warn(struct batch_diagnostics *diags, int line, const char *format, ...)
{
    if (line == BATCH_STORED)
        return;
    va_list arguments;
    va_start(arguments, format);
    add(&diags->warnings, ++diags->warning_count, line, format, arguments);
    va_end(arguments);
}

int batch_refuse(struct batch_diagnostics *diags, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(&diags->errors, ++diags->error_count, line, format, arguments);
    va_end(arguments);
    return -1;
}

void batch_diagnostics_clear(struct batch_diagnostics *diags)
{
    strings_clear(&diags->warnings);
    strings_clear(&diags->errors);
    *diags = (struct batch_diagnostics){0};
}
