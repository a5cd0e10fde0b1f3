/* monitoring.h - the `sampling`, `metrics` and `hook` sections of gpulot.yaml. */
#pragma once
#include "config/setting.h"

struct monitoring_config {
    int64_t sample_every_s, idle_after_s;
    char metrics_address[48]; /* numeric, of either family */
    int64_t metrics_port;     /* UNKNOWN turns metrics off, and 0 takes any free port */
    struct strings hook;      /* its argv, or empty */
    int64_t hook_timeout_s;
};

struct monitoring_config monitoring_defaults(void);

/* Each reads into a monitoring_config. */
extern const struct setting sampling_settings[], metrics_settings[], hook_settings[];
