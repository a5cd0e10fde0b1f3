/* Reads `nvidia-smi -q -x`. Every driver changes the schema, so unknown elements are skipped. */
#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdio.h>

#include "base/alloc.h"
#include "nvml/notation.h"
#include "sim/formats.h"
#include "sim/inference.h"

#define ROOT "/nvidia_smi_log"
#define CARD ROOT "/gpu"
#define SLICE CARD "/mig_devices/mig_device"
#define PROCESS CARD "/processes/process_info"
#define PCIE_LINK "pci/pci_gpu_link_info"
#define MAX_PATH_BYTES 1024
#define MAX_VALUE_BYTES (1 << 20)
#define MAX_MEMORY_MIB (INT64_C(1) << 30)

/* What one <gpu> says beyond its card's own fields. */
struct card_extras {
    char architecture[32];
    int64_t base_class, sub_class;
    bool fabric_succeeded;
};

struct reader {
    XML_Parser parser;
    struct machine *machine;
    struct text path, value;
    struct sim_card *card; /* each of these three is the last that was opened */
    struct sim_slice *slice;
    struct sim_process *process;
    struct card_extras extras;
    size_t first_line;
    bool stopped, failed;
    struct error *err;
};

/* An element that holds a number, and where that goes. */
struct quantity {
    const char *path;
    const char *unit;
    size_t offset;
};

static const struct quantity card_quantities[] = {
    {"minor_number", "", offsetof(struct sim_card, minor)},
    {"fb_memory_usage/total", "MiB", offsetof(struct sim_card, memory_mib)},
    {"fb_memory_usage/reserved", "MiB", offsetof(struct sim_card, memory_reserved_mib)},
    {"fb_memory_usage/used", "MiB", offsetof(struct sim_card, memory_used_mib)},
    {"fan_speed", "%", offsetof(struct sim_card, fan_percent)},
    {"utilization/gpu_util", "%", offsetof(struct sim_card, gpu_percent)},
    {"utilization/memory_util", "%", offsetof(struct sim_card, memory_percent)},
    {"utilization/encoder_util", "%", offsetof(struct sim_card, encoder_percent)},
    {"utilization/decoder_util", "%", offsetof(struct sim_card, decoder_percent)},
    {"temperature/gpu_temp", "C", offsetof(struct sim_card, temperature_c)},
    {"power_readings/power_draw", "W", offsetof(struct sim_card, power_mw)},
    {"power_readings/enforced_power_limit", "W", offsetof(struct sim_card, power_limit_mw)},
    {"gpu_power_readings/power_draw", "W", offsetof(struct sim_card, power_mw)},
    {"gpu_power_readings/instant_power_draw", "W", offsetof(struct sim_card, power_mw)},
    {"gpu_power_readings/current_power_limit", "W", offsetof(struct sim_card, power_limit_mw)},
    {"bar1_memory_usage/total", "MiB", offsetof(struct sim_card, bar1_mib)},
    {"bar1_memory_usage/used", "MiB", offsetof(struct sim_card, bar1_used_mib)},
    {"ecc_errors/volatile/dram_correctable", "", offsetof(struct sim_card, memory_corrections)},
    {"ecc_errors/volatile/dram_uncorrectable", "", offsetof(struct sim_card, ecc_uncorrected)},
    {"clocks/sm_clock", "MHz", offsetof(struct sim_card, sm_clock_mhz)},
    {"clocks/mem_clock", "MHz", offsetof(struct sim_card, memory_clock_mhz)},
    {"max_clocks/graphics_clock", "MHz", offsetof(struct sim_card, max_core_clock_mhz)},
    {"max_clocks/mem_clock", "MHz", offsetof(struct sim_card, max_memory_clock_mhz)},
    {PCIE_LINK "/pcie_gen/max_link_gen", "", offsetof(struct sim_card, pcie_generation)},
    {PCIE_LINK "/link_widths/max_link_width", "x", offsetof(struct sim_card, pcie_lanes)},
    {0},
};

static const struct quantity slice_quantities[] = {
    {"index", "", offsetof(struct sim_slice, index)},
    {"gpu_instance_id", "", offsetof(struct sim_slice, gpu_instance)},
    {"compute_instance_id", "", offsetof(struct sim_slice, compute_instance)},
    {"fb_memory_usage/used", "MiB", offsetof(struct sim_slice, memory_used_mib)},
    {0},
};

static const struct quantity engine_quantities[] = {
    {"multiprocessor_count", "", offsetof(struct nvml_attributes, multiprocessors)},
    {"copy_engine_count", "", offsetof(struct nvml_attributes, copy_engines)},
    {"encoder_count", "", offsetof(struct nvml_attributes, encoders)},
    {"decoder_count", "", offsetof(struct nvml_attributes, decoders)},
    {"ofa_count", "", offsetof(struct nvml_attributes, ofa_engines)},
    {"jpg_count", "", offsetof(struct nvml_attributes, jpeg_engines)},
    {0},
};

static const struct quantity process_quantities[] = {
    {"pid", "", offsetof(struct sim_process, pid)},
    {"used_memory", "MiB", offsetof(struct sim_process, memory_mib)},
    {"gpu_instance_id", "", offsetof(struct sim_process, gpu_instance)},
    {"compute_instance_id", "", offsetof(struct sim_process, compute_instance)},
    {0},
};

/* What follows `parent` and a slash in `path`, or NULL. */
static const char *below(const char *path, const char *parent)
{
    size_t length = strlen(parent);
    return string_starts(path, parent) && path[length] == '/' ? path + length + 1 : NULL;
}

static const struct quantity *find_quantity(const struct quantity *table, const char *path)
{
    for (; path && table->path; table++) {
        if (string_equal(table->path, path))
            return table;
    }
    return NULL;
}

/* Text in place of a number, such as "N/A", leaves *number alone. Watts become milliwatts. */
static int read_number(const char *value, const char *unit, int64_t *number, struct error *err)
{
    if (!isdigit((unsigned char)*value))
        return 0;
    char *end = NULL;
    int64_t read = strtoll(value, &end, 10);
    if (read > MAX_MEMORY_MIB)
        return error_set(err, ERROR_INVALID, "%.60s is too big", value);
    if (string_equal(unit, "W")) {
        read *= 1000;
        end += *end == '.' || *end == ',';
        for (int64_t worth = 100; isdigit((unsigned char)*end); worth /= 10)
            read += (*end++ - '0') * worth;
    }
    end += *end == ' ';
    bool old_spelling = string_equal(unit, "MiB") && string_equal(end, "MB");
    if (!string_equal(end, unit) && !old_spelling)
        return error_set(err, ERROR_INVALID, "expected a whole number%s%s, but found '%.60s'",
                         *unit ? " of " : "", unit, value);
    *number = read;
    return 0;
}

static int read_quantity(const struct quantity *table, void *target, const char *path,
                         const char *value, struct error *err)
{
    const struct quantity *quantity = find_quantity(table, path);
    if (!quantity)
        return 0;
    void *field = (char *)target + quantity->offset;
    return read_number(value, quantity->unit, field, err);
}

static int read_slice_element(struct sim_slice *slice, const char *path, const char *value,
                              struct error *err)
{
    const struct quantity *engine =
        find_quantity(engine_quantities, below(path, "device_attributes/shared"));
    int64_t number = 0;
    if (engine) {
        if (read_number(value, "", &number, err) < 0)
            return -1;
        void *field = (char *)&slice->attributes + engine->offset;
        *(uint32_t *)field = (uint32_t)number;
    } else if (string_equal(path, "fb_memory_usage/total")) {
        if (read_number(value, "MiB", &number, err) < 0)
            return -1;
        slice->attributes.memory_mib = (uint64_t)number;
    }
    return read_quantity(slice_quantities, slice, path, value, err);
}

static int read_process_element(struct sim_process *process, const char *path, const char *value,
                                struct error *err)
{
    if (string_equal(path, "process_name"))
        STRING_COPY(process->name, value);
    else if (string_equal(path, "type"))
        process->contexts = contexts_parse(value);
    return read_quantity(process_quantities, process, path, value, err);
}

static void read_fabric_element(struct reader *reader, const char *path, const char *value)
{
    static const char *const states[] = {
        [NVML_GPU_FABRIC_STATE_NOT_STARTED] = "Not Started", "In Progress", "Completed"};
    static const char *const summaries[] = {
        [NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY] = "Healthy", "Unhealthy", "Limited Capacity"};
    struct nvml_fabric *fabric = &reader->card->fabric;
    int64_t clique = 0;
    if (string_equal(path, "state"))
        fabric->state = (uint8_t)MAX(string_index(states, ARRAY_LEN(states), value), 0);
    else if (string_equal(path, "health/summary"))
        reader->card->fabric_health =
            (uint8_t)MAX(string_index(summaries, ARRAY_LEN(summaries), value), 0);
    else if (string_equal(path, "status"))
        reader->extras.fabric_succeeded = string_equal(value, "Success");
    else if (string_equal(path, "clusterUuid") && !uuid_parse(value, fabric->cluster_uuid))
        memset(fabric->cluster_uuid, 0, sizeof fabric->cluster_uuid);
    else if (string_equal(path, "cliqueId") &&
             integer_parse(value, 0, UINT32_MAX, &clique, NULL) == 0)
        fabric->clique = (uint32_t)clique;
}

static int64_t read_class(const char *value)
{
    char *end = NULL;
    unsigned long class = strtoul(value, &end, 16);
    return end == value || *end || class > 0xff ? UNKNOWN : (int64_t) class;
}

static int64_t read_switch(const char *value)
{
    return string_equal(value, "Enabled") ? 1 : string_equal(value, "Disabled") ? 0 : UNKNOWN;
}

static int64_t read_recovery_action(const char *value)
{
    static const char *const names[] = {"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset"};
    int found = string_index(names, ARRAY_LEN(names), value);
    return found < 0 ? UNKNOWN : found;
}

static int read_card_element(struct reader *reader, const char *path, const char *value)
{
    struct sim_card *card = reader->card;
    const char *in_fabric = below(path, "fabric");
    if (strstr(value, "GPU is lost"))
        card->fault = CARD_FAULT_LOST;
    else if (strstr(value, "GPU requires reset"))
        card->fault = CARD_FAULT_RESET_REQUIRED;
    else if (strstr(value, "N/A"))
        return 0;
    else if (in_fabric)
        read_fabric_element(reader, in_fabric, value);
    else if (string_equal(path, "uuid") && !strpbrk(value, " ,\t\n"))
        STRING_COPY(card->uuid, value);
    else if (string_equal(path, "product_name"))
        STRING_COPY(card->name, value);
    else if (string_equal(path, "product_architecture"))
        STRING_COPY(reader->extras.architecture, value);
    else if (string_equal(path, "pci/pci_bus_id"))
        bus_id_parse(value, &card->pci);
    else if (string_equal(path, "pci/pci_base_class"))
        reader->extras.base_class = read_class(value);
    else if (string_equal(path, "pci/pci_sub_class"))
        reader->extras.sub_class = read_class(value);
    else if (string_equal(path, "display_mode"))
        card->display_mode = read_switch(value);
    else if (string_equal(path, "persistence_mode"))
        card->persistence_mode = read_switch(value);
    else if (string_equal(path, "remapped_rows/remapped_row_pending"))
        card->remap_pending = string_equal(value, "Yes");
    else if (string_equal(path, "remapped_rows/remapped_row_failure"))
        card->remap_failed = string_equal(value, "Yes");
    else if (string_equal(path, "retired_pages/pending_retirement"))
        card->retirement_pending = string_equal(value, "Yes");
    else if (string_equal(path, "gpu_recovery_action"))
        card->recovery_action = read_recovery_action(value);
    else if (string_equal(path, "compute_mode"))
        card->file_mode = mode_parse(value);
    else if (string_equal(path, "mig_mode/current_mig") && string_equal(value, "Enabled"))
        card->mig = SIM_MIG_ON;
    else if (string_equal(path, "mig_mode/current_mig") && string_equal(value, "Disabled"))
        card->mig = SIM_MIG_OFF;
    else if (string_equal(path, "gpu_virtualization_mode/virtualization_mode"))
        card->vgpu_guest = string_equal(value, "VGPU");
    return read_quantity(card_quantities, card, path, value, reader->err);
}

static int close_card(struct reader *reader)
{
    struct sim_card *card = reader->card;
    const struct card_extras *extras = &reader->extras;
    if (!*card->uuid && !card->fault)
        return error_set(reader->err, ERROR_INVALID, "card %zu has no <uuid>",
                         reader->machine->card_count - 1);
    card->capability = capability_infer(extras->architecture, card->name);
    if (extras->base_class != UNKNOWN && extras->sub_class != UNKNOWN)
        card->pci_class = extras->base_class << 16 | extras->sub_class << 8;
    if (card->fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED && !extras->fabric_succeeded)
        card->fabric.status = NVML_ERROR_UNKNOWN;
    else if (card->fabric.state != NVML_GPU_FABRIC_STATE_NOT_SUPPORTED)
        card_join_switch(card);
    if (card->slice_count)
        card->mig = SIM_MIG_ON;
    for (size_t i = 0; i < card->slice_count; i++) {
        if (card->slices[i].index >= CARD_MAX_SLICES)
            return error_set(reader->err, ERROR_INVALID, "a MIG slice's index is above %d",
                             CARD_MAX_SLICES - 1);
    }
    profiles_infer(card);
    return card_complete(card, reader->err);
}

static int close_element(struct reader *reader, const char *path, const char *value)
{
    if (below(path, SLICE))
        return read_slice_element(reader->slice, below(path, SLICE), value, reader->err);
    if (below(path, PROCESS))
        return read_process_element(reader->process, below(path, PROCESS), value, reader->err);
    if (string_equal(path, PROCESS)) {
        if (!reader->process->contexts)
            reader->process->contexts = CONTEXT_COMPUTE;
        reader->card->process_count -= reader->process->pid == UNKNOWN;
        return 0;
    }
    if (below(path, CARD))
        return read_card_element(reader, below(path, CARD), value);
    if (string_equal(path, CARD))
        return close_card(reader);
    if (string_equal(path, ROOT "/driver_version") && isdigit((unsigned char)*value))
        STRING_COPY(reader->machine->driver_version, value);
    else if (string_equal(path, ROOT "/cuda_version"))
        reader->machine->cuda_version = version_parse(value);
    return 0;
}

static int open_element(struct reader *reader, const char *path, const char **attributes)
{
    if (!string_equal(path, ROOT) && !below(path, ROOT))
        return error_set(reader->err, ERROR_INVALID, "this is not the XML of `nvidia-smi -q -x`");
    if (reader->path.length > MAX_PATH_BYTES)
        return error_set(reader->err, ERROR_INVALID, "elements are nested too deeply");
    if (string_equal(path, SLICE)) {
        reader->slice = card_add_slice(reader->card, reader->err);
        return reader->slice ? 0 : -1;
    }
    if (string_equal(path, PROCESS)) {
        reader->process = card_add_process(reader->card, reader->err);
        return reader->process ? 0 : -1;
    }
    if (!string_equal(path, CARD))
        return 0;
    reader->extras = (struct card_extras){.base_class = UNKNOWN, .sub_class = UNKNOWN};
    reader->card = machine_add_card(reader->machine, reader->err);
    if (!reader->card)
        return -1;
    for (; *attributes; attributes += 2) {
        if (string_equal(attributes[0], "id"))
            bus_id_parse(attributes[1], &reader->card->pci);
    }
    return 0;
}

static size_t current_line(const struct reader *reader)
{
    return reader->first_line + XML_GetCurrentLineNumber(reader->parser) - 1;
}

static void stop(struct reader *reader)
{
    reader->stopped = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void fail(struct reader *reader, const char *element)
{
    error_wrap(reader->err, "line %zu: <%.60s>", current_line(reader), element);
    reader->failed = true;
    stop(reader);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    text_addf(&reader->path, "/%s", name);
    text_clear(&reader->value);
    if (!reader->stopped && open_element(reader, text_get(&reader->path), attributes) < 0)
        fail(reader, name);
}

static void on_text(void *context, const char *bytes, int length)
{
    struct reader *reader = context;
    text_add_bytes(&reader->value, bytes, (size_t)length);
    if (!reader->stopped && reader->value.length > MAX_VALUE_BYTES) {
        error_set(reader->err, ERROR_INVALID, "longer than the limit of %d bytes", MAX_VALUE_BYTES);
        fail(reader, strrchr(text_get(&reader->path), '/') + 1);
    }
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    AUTO_FREE char *value = text_take(&reader->value);
    if (!reader->stopped && close_element(reader, text_get(&reader->path), string_trim(value)) < 0)
        fail(reader, name);
    reader->path.length -= strlen(name) + 1;
    reader->path.data[reader->path.length] = '\0';
    if (!reader->path.length)
        stop(reader); /* what follows is the next prompt */
}

int machine_read_xml(struct machine *machine, const char *text, size_t first_line,
                     struct error *err)
{
    /* The text is UTF-8 by now, whatever its declaration says. */
    struct reader reader = {XML_ParserCreate("UTF-8"), machine, .first_line = first_line,
                            .err = err};
    if (!reader.parser)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_Parse(reader.parser, text, (int)strlen(text), XML_TRUE);
    if (!reader.stopped) {
        enum XML_Error code = XML_GetErrorCode(reader.parser);
        bool cut_short = code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN;
        error_set(err, ERROR_INVALID, "line %zu: %s", current_line(&reader),
                  cut_short ? "the file ends before </nvidia_smi_log>" : XML_ErrorString(code));
    }
    XML_ParserFree(reader.parser);
    text_clear(&reader.path);
    text_clear(&reader.value);
    return reader.stopped && !reader.failed ? 0 : -1;
}
