/* flags.h - the table of every flag, for options.c and nvidia_file.c. */
#pragma once
#include "kube/options.h"

typedef int kube_flag_reader(const char *text, void *target, struct error *err);

/* The table ends with a NULL name. */
struct kube_flag {
    const char *names;     /* split by commas; the first is the main name */
    const char *variables; /* likewise; the first that is set counts */
    const char *file_key;  /* its place under `flags` in NVIDIA's file */
    unsigned verbs;
    const char *fallback; /* "true" or "false" makes it a switch, which needs no value */
    const char *help;
    size_t offset;
    kube_flag_reader *read;
    /* A flag with no reader is an NVIDIA flag that we do not implement. If `harmless` lists values,
     * any other is refused; otherwise the flag is ignored. */
    const char *harmless;
};

extern const struct kube_flag kube_flags[];
