/* flags.h - the table of every flag, for options.c and nvidia_file.c. */
#pragma once
#include "kube/options.h"

typedef int kube_flag_reader(const char *text, void *target, struct error *err);

/* The table ends with a NULL name. */
struct kube_flag {
    const char *names;     /* split by commas; the first is its own */
    const char *variables; /* likewise; the first that is set counts */
    const char *file_key;  /* its place under `flags` in NVIDIA's file */
    unsigned verbs;
    const char *fallback; /* "true" or "false" makes it a switch, which needs no value */
    const char *help;
    size_t offset;
    kube_flag_reader *read;
    /* Without a reader it is one of NVIDIA's that we lack. If it has `harmless` values, any other
     * is refused; if not, it makes no difference here. */
    const char *harmless;
};

extern const struct kube_flag kube_flags[];
