#include "sim/machine.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text_file.h"
#include "nvml/notation.h"
#include "sim/formats.h"
#include "sim/inference.h"

struct sim_card *machine_add_card(struct machine *machine, struct error *err)
{
    if (machine->card_count == MACHINE_MAX_CARDS) {
        error_set(err, ERROR_INVALID, "more than the limit of %d cards", MACHINE_MAX_CARDS);
        return NULL;
    }
    struct sim_card *card = ARRAY_PUSH(machine->cards, machine->card_count);
    card->minor = card->numa_node = card->pcie_switch = card->pci_class = UNKNOWN;
    card->capability = card->file_mode = card->memory_mib = card->memory_used_mib = UNKNOWN;
    card->temperature_c = card->fan_percent = card->power_mw = card->power_limit_mw = UNKNOWN;
    card->gpu_percent = card->memory_percent = UNKNOWN;
    card->encoder_percent = card->decoder_percent = UNKNOWN;
    card->bar1_mib = card->bar1_used_mib = card->memory_corrections = UNKNOWN;
    card->sm_clock_mhz = card->memory_clock_mhz = UNKNOWN;
    card->max_core_clock_mhz = card->max_memory_clock_mhz = UNKNOWN;
    card->pcie_generation = card->pcie_lanes = UNKNOWN;
    card->ecc_uncorrected = card->remap_pending = card->remap_failed = UNKNOWN;
    card->retirement_pending = card->recovery_action = UNKNOWN;
    card->display_mode = card->persistence_mode = UNKNOWN;
    return card;
}

struct sim_slice *card_add_slice(struct sim_card *card, struct error *err)
{
    if (card->slice_count == CARD_MAX_SLICES) {
        error_set(err, ERROR_INVALID, "more than the limit of %d MIG slices", CARD_MAX_SLICES);
        return NULL;
    }
    struct sim_slice *slice = ARRAY_PUSH(card->slices, card->slice_count);
    slice->index = (int64_t)card->slice_count - 1;
    slice->gpu_instance = slice->compute_instance = slice->memory_used_mib = UNKNOWN;
    return slice;
}

struct sim_process *card_add_process(struct sim_card *card, struct error *err)
{
    if (card->process_count == CARD_MAX_PROCESSES) {
        error_set(err, ERROR_INVALID, "more than the limit of %d processes", CARD_MAX_PROCESSES);
        return NULL;
    }
    struct sim_process *process = ARRAY_PUSH(card->processes, card->process_count);
    process->pid = process->memory_mib = UNKNOWN;
    process->gpu_instance = process->compute_instance = UNKNOWN;
    return process;
}

void card_join_switch(struct sim_card *card)
{
    int64_t major = card->capability / 1000;
    card->lane_count = major == 7 ? 6 : major == 8 ? 12 : 18;
    for (size_t i = 0; i < card->lane_count; i++)
        card->lanes[i] = LANE_TO_SWITCH;
}

static int64_t unused_gpu_instance(const struct sim_card *card)
{
    int64_t highest = 0;
    for (size_t i = 0; i < card->slice_count; i++)
        highest = MAX(highest, card->slices[i].gpu_instance);
    return highest + 1;
}

/* Parts of a divided GPU instance, such as 1c.3g.40gb, join the one before while it has room. */
static void number_slice(struct sim_card *card, struct sim_slice *slice)
{
    if (slice->gpu_instance == UNKNOWN) {
        const struct sim_slice *previous = slice > card->slices ? slice - 1 : NULL;
        uint32_t taken = slice->attributes.compute_slices;
        for (const struct sim_slice *other = card->slices; other < slice; other++) {
            if (other->gpu_instance == slice[-1].gpu_instance)
                taken += other->attributes.compute_slices;
        }
        bool joins = previous && previous->attributes.gpu_slices == slice->attributes.gpu_slices &&
                     taken <= slice->attributes.gpu_slices;
        slice->gpu_instance = joins ? previous->gpu_instance : unused_gpu_instance(card);
    }
    if (slice->compute_instance == UNKNOWN) {
        slice->compute_instance = 0;
        for (const struct sim_slice *other = card->slices; other < slice; other++) {
            if (other->gpu_instance == slice->gpu_instance)
                slice->compute_instance = MAX(slice->compute_instance, other->compute_instance + 1);
        }
    }
}

/* Every process that reads the file must arrive at the same UUID. */
static void name_slice(const struct sim_card *card, struct sim_slice *slice)
{
    uint8_t bytes[16];
    for (size_t half = 0; half < 2; half++) {
        AUTO_FREE char *seed =
            xasprintf("%zu/%" PRId64 "/%" PRId64 "/%s/%s", half, slice->gpu_instance,
                      slice->compute_instance, slice->profile, card->uuid);
        uint64_t hash = bytes_hash(seed, strlen(seed));
        memcpy(bytes + half * sizeof hash, &hash, sizeof hash);
    }
    snprintf(slice->uuid, sizeof slice->uuid, "MIG-%.36s", uuid_label(bytes).text);
}

/* The memory used by the processes in one GPU instance, or with UNKNOWN by all processes. */
static int64_t memory_held_mib(const struct sim_card *card, int64_t gpu_instance)
{
    int64_t total_mib = 0;
    for (size_t i = 0; i < card->process_count; i++) {
        if (gpu_instance == UNKNOWN || card->processes[i].gpu_instance == gpu_instance)
            total_mib += MAX(card->processes[i].memory_mib, 0);
    }
    return total_mib;
}

int card_complete(struct sim_card *card, struct error *err)
{
    for (size_t i = 0; i < card->slice_count; i++) {
        struct sim_slice *slice = &card->slices[i];
        number_slice(card, slice);
        if (!*slice->uuid)
            name_slice(card, slice);
        if (slice->memory_used_mib == UNKNOWN)
            slice->memory_used_mib = memory_held_mib(card, slice->gpu_instance);
        for (const struct sim_slice *other = card->slices; other < slice; other++) {
            if (other->index == slice->index || string_equal(other->uuid, slice->uuid) ||
                (other->gpu_instance == slice->gpu_instance &&
                 other->compute_instance == slice->compute_instance))
                return error_set(err, ERROR_INVALID,
                                 "MIG slices %td and %zu have the same index, ids or UUID",
                                 other - card->slices, i);
        }
    }
    if (card->memory_used_mib == UNKNOWN)
        card->memory_used_mib = memory_held_mib(card, UNKNOWN);
    card->mode = card->file_mode;
    card->memory_is_numa_node = memory_is_numa_node_infer(card->name);
    return 0;
}

int64_t version_parse(const char *text)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, text, '.');
    int64_t major = 0, minor = 0;
    if (parts.count > 2 || integer_parse(parts.items[0], 0, 99, &major, NULL) < 0 ||
        (parts.count == 2 && integer_parse(parts.items[1], 0, 99, &minor, NULL) < 0))
        return UNKNOWN;
    return major * 1000 + minor * 10;
}

int64_t mode_parse(const char *text)
{
    static const char *const names[] = {
        [NVML_COMPUTEMODE_DEFAULT] = "default",
        [NVML_COMPUTEMODE_EXCLUSIVE_THREAD] = "exclusive_thread",
        [NVML_COMPUTEMODE_PROHIBITED] = "prohibited",
        [NVML_COMPUTEMODE_EXCLUSIVE_PROCESS] = "exclusive_process",
    };
    int found = string_index(names, ARRAY_LEN(names), text);
    return found < 0 ? UNKNOWN : found;
}

unsigned contexts_parse(const char *text)
{
    static const char *const names[] = {"C", "compute", "G", "graphics", "M", "mps"};
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, text, '+');
    unsigned contexts = 0;
    for (size_t i = 0; i < parts.count; i++) {
        int found = string_index(names, ARRAY_LEN(names), parts.items[i]);
        if (found < 0)
            return 0;
        contexts |= 1U << found / 2;
    }
    return contexts;
}

/* A prompt may hold a brace too, but not one that ends its line or is followed by a key. */
static bool opens_json(const char *start)
{
    return *start == '{' && strchr("\"'}\n", start[1 + strspn(start + 1, " \t")]);
}

static bool opens_xml(const char *start)
{
    return string_starts(start, "<?xml") || string_starts(start, "<!DOCTYPE") ||
           string_starts(start, "<nvidia_smi_log");
}

static int read_document(struct machine *machine, const char *text, struct error *err)
{
    size_t line = 1;
    for (const char *start = text; *start; line++) {
        start += strspn(start, " \t");
        if (opens_json(start))
            return machine_read_json(machine, start, line, err);
        if (opens_xml(start))
            return machine_read_xml(machine, start, line, err);
        start = strchrnul(start, '\n');
        start += *start == '\n';
    }
    const char *first = text + strspn(text, " \t\n");
    if (!*first)
        return error_set(err, ERROR_INVALID, "line 1: the file is empty");
    if (*first == '{')
        return machine_read_json(machine, text, 1, err);
    return error_set(err, ERROR_INVALID,
                     "line 1: expected a machine in JSON, or the XML that `nvidia-smi -q -x` "
                     "prints, but found '%.*s'",
                     (int)MIN(strcspn(first, "\n"), 60), first);
}

struct machine *machine_parse(const struct text *bytes, struct error *err)
{
    AUTO_TEXT struct text text = {0};
    text_add_bytes(&text, bytes->data, bytes->length);
    struct machine *machine = xcalloc(1, sizeof *machine);
    machine->cuda_version = machine->cpus = machine->ram_mib = UNKNOWN;
    if (text_file_decode(&text, err) < 0 || read_document(machine, text_get(&text), err) < 0) {
        machine_free(machine);
        return NULL;
    }
    return machine;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    for (size_t i = 0; i < machine->card_count; i++) {
        free(machine->cards[i].slices);
        free(machine->cards[i].processes);
    }
    free(machine->cards);
    free(machine);
}
