#include "launch/preload.h"

#include "base/alloc.h"
#include "base/environment.h"

#define MPS_VARIABLE "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
#define THREADS_VARIABLE "OMP_NUM_THREADS"

/* `prefix` is "NAME=". */
static const char *new_value(const struct strings *changes, const char *prefix)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (string_starts(changes->items[i], prefix))
            return changes->items[i] + strlen(prefix);
    }
    return NULL;
}

/* Ours goes last, next to the driver, so that the owner's tracer or allocator calls through it. */
static void merge_libraries(const struct text *environment, const char *ours,
                            struct strings *merged)
{
    const char *outer = environment_get(environment, OWN_PRELOAD_VARIABLE);
    if (!outer && !ours)
        return;
    AUTO_FREE char *inherited = xstrdup(environment_get(environment, "LD_PRELOAD"));
    AUTO_TEXT struct text list = {0};
    for (char *rest = inherited, *library; (library = strsep(&rest, " :"));) {
        if (!*library || (outer && string_equal(library, outer)))
            continue;
        text_separate(&list, ":");
        text_add(&list, library);
    }
    if (ours) {
        text_separate(&list, ":");
        text_add(&list, ours);
    }
    strings_addf(merged, "LD_PRELOAD%s%s", list.length ? "=" : "", text_get(&list));
}

/* An owner may ask MPS for less than the share. */
static void merge_mps(const struct text *environment, const char *ours, struct strings *merged)
{
    const char *outer = environment_get(environment, OWN_MPS_VARIABLE);
    const char *inherited = environment_get(environment, MPS_VARIABLE);
    bool is_outer = outer && inherited && string_equal(outer, inherited);
    double owners = inherited && !is_outer ? strtod(inherited, NULL) : 0;
    if (ours && !(owners > 0 && owners < strtod(ours, NULL)))
        strings_addf(merged, MPS_VARIABLE "=%s", ours);
    else if (is_outer)
        strings_add(merged, MPS_VARIABLE);
}

/* Libraries otherwise start a thread for each of the host's cores. */
static void merge_threads(const struct text *environment, const char *ours, struct strings *merged)
{
    const char *outer = environment_get(environment, OWN_THREADS_VARIABLE);
    const char *inherited = environment_get(environment, THREADS_VARIABLE);
    bool is_outer = outer && inherited && string_equal(outer, inherited);
    if (is_outer || (ours && !inherited))
        environment_add_change(merged, THREADS_VARIABLE, ours);
}

void preload_merge(const struct text *environment, const struct strings *changes,
                   struct strings *merged)
{
    merge_libraries(environment, new_value(changes, OWN_PRELOAD_VARIABLE "="), merged);
    merge_threads(environment, new_value(changes, OWN_THREADS_VARIABLE "="), merged);
    merge_mps(environment, new_value(changes, OWN_MPS_VARIABLE "="), merged);
}
