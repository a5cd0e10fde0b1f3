#include "nomad/statistics.h"

#include "nomad.pb-c.h"

struct row {
    const char *name, *unit, *description;
    int64_t value, out_of; /* `out_of` is 0 for a plain number */
};

static Nomad__Statistic__Integer *integer_message(struct arena *arena, int64_t value)
{
    Nomad__Statistic__Integer *message =
        arena_message(arena, &nomad__statistic__integer__descriptor);
    message->value = value;
    return message;
}

static void add_row(struct arena *arena, Nomad__DeviceStats__Table *table, const struct row *row)
{
    Nomad__Statistic *statistic = arena_message(arena, &nomad__statistic__descriptor);
    statistic->unit = arena_string(arena, row->unit);
    statistic->description = arena_string(arena, row->description);
    if (row->value == UNKNOWN) {
        statistic->text = arena_message(arena, &nomad__statistic__text__descriptor);
        statistic->text->value = "N/A";
    } else {
        statistic->numerator = integer_message(arena, row->value);
        statistic->denominator = row->out_of > 0 ? integer_message(arena, row->out_of) : NULL;
    }
    Nomad__DeviceStats__Table__RowsEntry *entry =
        arena_message(arena, &nomad__device_stats__table__rows_entry__descriptor);
    entry->key = arena_string(arena, row->name);
    entry->value = statistic;
    ARENA_APPEND(arena, table, rows, entry);
}

static Nomad__DeviceStats *entry_stats(struct arena *arena, const struct layout_entry *entry,
                                       const struct node *node, int64_t now_ms)
{
    /* Do not report an unhealthy card's last figures as current. */
    struct gpu silent;
    gpu_init(&silent);
    const struct mig_slice *slice = NULL;
    const struct gpu *gpu = node_find(node, entry->uuid, &slice);
    if (!gpu || gpu->health != HEALTH_HEALTHY) {
        gpu = &silent;
        slice = NULL;
    }
    const struct meters *meters = &gpu->meters;
    const struct row rows[] = {
        {"Memory state", "MiB", "Memory in use, of the total",
         slice ? slice->memory_used_mib : gpu->memory_used_mib, entry->memory_mib},
        {"BAR1 buffer state", "MiB", "BAR1 memory in use, of the total", meters->bar1_used_mib,
         meters->bar1_mib},
        {"Power usage", "W", "Power drawn, of the limit", watts_of(meters->power_mw),
         watts_of(meters->power_limit_mw)},
        {"GPU utilization", "%", "Time that a kernel was running", meters->gpu_percent, 0},
        {"Memory utilization", "%", "Time that memory was being read or written",
         meters->memory_percent, 0},
        {"Encoder utilization", "%", "Time that the encoder was busy", meters->encoder_percent, 0},
        {"Decoder utilization", "%", "Time that the decoder was busy", meters->decoder_percent, 0},
        {"Temperature", "C", "Temperature of the die", meters->temperature_c, 0},
        {"ECC L1 errors", "#", "Errors corrected in the L1 cache", meters->l1_corrections, 0},
        {"ECC L2 errors", "#", "Errors corrected in the L2 cache", meters->l2_corrections, 0},
        {"ECC memory errors", "#", "Errors corrected in memory", meters->memory_corrections, 0},
    };
    Nomad__DeviceStats *stats = arena_message(arena, &nomad__device_stats__descriptor);
    stats->table = arena_message(arena, &nomad__device_stats__table__descriptor);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        add_row(arena, stats->table, &rows[i]);
    stats->summary = stats->table->rows[0]->value;
    stats->taken = arena_message(arena, &nomad__time__descriptor);
    stats->taken->seconds = now_ms / 1000;
    stats->taken->nanos = (int32_t)(now_ms % 1000 * 1000000);
    return stats;
}

static Nomad__GroupStats *group_stats(struct arena *arena, const struct group *group,
                                      const struct node *node, int64_t now_ms)
{
    Nomad__GroupStats *message = arena_message(arena, &nomad__group_stats__descriptor);
    message->vendor = DEVICE_VENDOR;
    message->type = arena_string(arena, group->type);
    message->name = arena_string(arena, group->name);
    Nomad__DeviceStats *stats = NULL;
    for (size_t i = 0; i < group->device_count; i++) {
        const struct device *device = &group->devices[i];
        if (i == 0 || device->entry != device[-1].entry)
            stats = entry_stats(arena, device->entry, node, now_ms);
        Nomad__GroupStats__DevicesEntry *entry =
            arena_message(arena, &nomad__group_stats__devices_entry__descriptor);
        entry->key = arena_string(arena, device->id);
        entry->value = stats;
        ARENA_APPEND(arena, message, devices, entry);
    }
    return message;
}

const ProtobufCMessage *statistics_make(struct arena *arena, const struct device_list *list,
                                        const struct node *node, int64_t now_ms)
{
    Nomad__Stats *stats = arena_message(arena, &nomad__stats__descriptor);
    for (size_t i = 0; i < list->group_count; i++)
        ARENA_APPEND(arena, stats, groups, group_stats(arena, &list->groups[i], node, now_ms));
    return &stats->base;
}
