/* The resources that PBS Pro's sites define for cards and scratch space. Each may be in a chunk or
 * job-wide. */
#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"
#include "pbs/resources.h"

#define CAPABILITY_MOST 999

static int read_vram(const char *value, struct size *vram, struct error *err)
{
    int64_t mib = 0;
    if (batch_size_parse(value, &mib, err) < 0)
        return -1;
    if (mib && isdigit((unsigned char)value[strlen(value) - 1]))
        return error_set(err, ERROR_INVALID, "give a card's memory with a unit, as in 40gb");
    *vram = (struct size){mib, .in_gib = strpbrk(value, "gGtT")};
    return 0;
}

static int read_capability(const char *value, struct label *capability, struct error *err)
{
    static const char *const prefixes[] = {"cuda", "compute", "sm"};
    const char *number = value;
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (strncasecmp(value, prefixes[i], length) == 0)
            number = value + length + (value[length] == '_');
    }
    AUTO_FREE char *first = xstrdup(number);
    char *second = first;
    strsep(&second, ".");
    int64_t major = 0, minor = 0;
    if (integer_parse(first, 1, CAPABILITY_MOST, &major, NULL) < 0 ||
        (second && integer_parse(second, 0, 9, &minor, NULL) < 0))
        return error_set(err, ERROR_INVALID,
                         "give one least compute capability, as cuda80, compute_80, sm_80 or 8.0");
    /* 86 is 8.6, and 12 is 12.0. */
    bool joined = !second && major >= 20;
    snprintf(capability->text, sizeof capability->text, "%d.%d", (int)(joined ? major / 10 : major),
             (int)(joined ? major % 10 : minor));
    return 0;
}

int pbs_site_resource_read(const struct pbs_resource_parser *parser, struct batch_chunk *chunk,
                           const char *key, const char *value, struct error *err)
{
    static const char *const sizes[] = {"accelerator_memory", "gpu_mem", "gpu_memory", "gpumem",
                                        "vram"};
    static const char *const capabilities[] = {"gpu_cap", "gpu_capability", "gpucap"};
    static const char *const models[] = {"accelerator_model", "accelerator_type", "gpu_model",
                                         "gpu_name",          "gpu_type",         "gpumodel",
                                         "gpuname",           "gputype"};
    static const char *const scratch[] = {"jobfs",          "scratch",     "scratch_local",
                                          "scratch_shared", "scratch_shm", "scratch_ssd"};
    if (string_index(sizes, ARRAY_LEN(sizes), key) >= 0)
        return read_vram(value, &chunk->vram, err);
    if (string_index(capabilities, ARRAY_LEN(capabilities), key) >= 0)
        return read_capability(value, &chunk->capability, err);
    if (string_index(models, ARRAY_LEN(models), key) >= 0) {
        strings_split(&chunk->properties, value, ':');
    } else if (string_index(scratch, ARRAY_LEN(scratch), key) >= 0) {
        batch_warn(parser->diags, parser->option->line,
                   "%s=%.80s: the job gets a scratch folder of its own on each host, $SCRATCHDIR, "
                   "whose size is not counted",
                   key, value);
    } else if (strcasecmp(key, "accelerator") == 0) {
        bool wanted = false;
        if (pbs_boolean_parse(value, &wanted, err) < 0)
            return -1;
        chunk->gpus = chunk->gpus == UNKNOWN ? wanted : chunk->gpus;
    } else {
        return PBS_OTHER_RESOURCE;
    }
    return 0;
}
