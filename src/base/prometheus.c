#include "base/prometheus.h"

void metric_begin(struct text *page, const char *name, const char *help)
{
    const char *last = strrchr(name, '_');
    text_addf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
              last && string_equal(last, "_total") ? "counter" : "gauge");
}

void metric_label(struct text *labels, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, value);
    text_separate(labels, ",");
    text_addf(labels, "%s=\"", name);
    for (const char *c = text_get(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            text_add(labels, "\\");
        text_add_bytes(labels, c, 1);
    }
    text_add(labels, "\"");
}

void metric_sample(struct text *page, const char *name, double value, const struct text *labels)
{
    if (labels->length)
        text_addf(page, "%s{%s} %.15g\n", name, text_get(labels), value);
    else
        text_addf(page, "%s %.15g\n", name, value);
}

void metric_add(struct text *page, const char *name, double value, ...)
{
    AUTO_TEXT struct text labels = {0};
    va_list pairs;
    va_start(pairs, value);
    for (const char *label; (label = va_arg(pairs, const char *));)
        metric_label(&labels, label, va_arg(pairs, const char *));
    va_end(pairs);
    metric_sample(page, name, value, &labels);
}

void metric_single(struct text *page, const char *name, const char *help, double value)
{
    metric_begin(page, name, help);
    metric_add(page, name, value, NULL);
}
