#include "slurm/binding.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"
#include "request/request.h"

/* What follows the first colon or comma is about sockets and cores, to which no task is bound. */
int slurm_distribution_parse(const char *text, int64_t *run_length, struct error *err)
{
    static const char *const blocks[] = {"block", "*", "pack", "nopack"};
    AUTO_FREE char *method = xstrndup(text, strcspn(text, ":,"));
    *run_length = strcasecmp(method, "cyclic") == 0;
    if (*run_length || string_index(blocks, ARRAY_LEN(blocks), method) >= 0)
        return 0;
    if (string_starts(method, "plane="))
        return integer_parse(method + strlen("plane="), 1, REQUEST_MAX_TASKS, run_length, err);
    return error_set(err, ERROR_INVALID, "'%.80s' is not block, cyclic or plane=N", method);
}

/* Each item is a card's place or a hexadecimal mask, and then perhaps *REPEATS. */
static int read_list(const char *list, bool are_masks, struct slurm_binding *binding,
                     struct error *err)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        char *end = NULL;
        uint64_t number = strtoull(item, &end, are_masks || string_starts(item, "0x") ? 16 : 10);
        int64_t repeats = 1;
        if (!isxdigit((unsigned char)*item) || end == item ||
            (*end &&
             (*end != '*' || integer_parse(end + 1, 1, NODE_MAX_GPUS, &repeats, NULL) < 0)) ||
            (!are_masks && number >= NODE_MAX_GPUS) ||
            binding->mask_count + (size_t)repeats > NODE_MAX_GPUS)
            return error_set(err, ERROR_INVALID, "'%.80s' is not a list of up to %d %s", list,
                             NODE_MAX_GPUS, are_masks ? "masks" : "cards");
        while (repeats--)
            binding->masks[binding->mask_count++] = are_masks ? number : UINT64_C(1) << number;
    }
    return 0;
}

int slurm_binding_parse(const char *text, struct slurm_binding *binding, struct error *err)
{
    *binding = (struct slurm_binding){0};
    text += string_starts(text, "verbose,") ? strlen("verbose,") : 0;
    const char *argument = text + strcspn(text, ":");
    argument += *argument == ':';
    if (string_equal(text, "none") || string_equal(text, "closest") ||
        string_equal(text, "verbose"))
        return 0;
    if (string_starts(text, "per_task:"))
        return integer_parse(argument, 1, NODE_MAX_GPUS, &binding->cards_per_task, err);
    if (string_starts(text, "single:"))
        return integer_parse(argument, 1, REQUEST_MAX_TASKS, &binding->tasks_per_card, err);
    if (string_starts(text, "map_gpu:") || string_starts(text, "mask_gpu:"))
        return read_list(argument, string_starts(text, "mask"), binding, err);
    return error_set(
        err, ERROR_INVALID,
        "'%.80s' is not none, closest, per_task:N, single:N, map_gpu:LIST or mask_gpu:LIST", text);
}

uint64_t slurm_binding_apply(const struct slurm_binding *binding, uint64_t cards, int64_t local_id)
{
    int64_t count = __builtin_popcountll(cards);
    uint64_t places =
        binding->mask_count ? binding->masks[(size_t)local_id % binding->mask_count] : 0;
    if (!count || !(binding->mask_count || binding->cards_per_task || binding->tasks_per_card))
        return cards;
    if (binding->tasks_per_card)
        places = UINT64_C(1) << local_id / binding->tasks_per_card % count;
    for (int64_t i = 0; i < binding->cards_per_task; i++)
        places |= UINT64_C(1) << (local_id * binding->cards_per_task + i) % count;

    uint64_t seen = 0;
    for (uint64_t left = cards; left; left &= left - 1, places >>= 1)
        seen |= places & 1 ? left & -left : 0;
    return seen;
}
