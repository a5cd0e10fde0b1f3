/* prometheus.h - a page of metrics in Prometheus's text format. */
#pragma once
#include "base/text.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Begins a family, all of whose samples must follow. A name that ends in _total is a counter. */
void metric_begin(struct text *page, const char *name, const char *help);

/* Adds name="value" to a list of labels, unless the value is NULL or empty. Any bytes will do. */
void metric_label(struct text *labels, const char *name, const char *value);

/* Adds a sample with a list that metric_label has made. */
void metric_sample(struct text *page, const char *name, double value, const struct text *labels);

/* As metric_sample. After `value` come label names and values in turn, then NULL. */
void metric_add(struct text *page, const char *name, double value, ...) __attribute__((sentinel));

/* A family of one sample with no labels. */
void metric_single(struct text *page, const char *name, const char *help, double value);
