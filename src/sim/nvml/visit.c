#include "sim/nvml/visit.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sim/overlay.h"

#define PAUSE_MS 10

/* Callers keep handles for as long as they like, so none is ever freed. */
struct nvml_device {
    struct nvml_device *next;
    size_t index; /* where the card was, which tells two cards of one UUID apart */
    char card_uuid[SIM_STRING_SIZE], slice_uuid[SIM_STRING_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct source source;
    struct overlay overlay;
    struct nvml_device *handles;
    unsigned users;      /* inits less shutdowns */
    bool manual_refresh; /* the caller says when to look at the file */
} library;

static void refresh(void)
{
    if (!library.source.path) {
        const char *path = getenv("GPULOT_SIMULATE");
        if (!path || !*path) {
            error_set(&library.source.problem, ERROR_NOT_FOUND, "GPULOT_SIMULATE is not set");
            return;
        }
        source_init(&library.source, path);
        overlay_init(&library.overlay, &library.source);
    }
    source_refresh(&library.source);
    if (library.source.machine)
        overlay_apply(&library.overlay, &library.source);
}

static void pause_unlocked(void)
{
    pthread_mutex_unlock(&lock);
    clock_sleep_ms(PAUSE_MS);
    pthread_mutex_lock(&lock);
    refresh();
}

static struct visit reach_driver(void)
{
    while (library.source.machine && library.source.machine->fault == DRIVER_FAULT_HANG)
        pause_unlocked();
    const struct machine *machine = library.source.machine;
    if (!library.source.path || (machine && machine->fault == DRIVER_FAULT_ABSENT))
        return (struct visit){.status = NVML_ERROR_DRIVER_NOT_LOADED};
    if (!machine)
        return (struct visit){.status = NVML_ERROR_UNKNOWN};
    if (machine->fault == DRIVER_FAULT_MISMATCH)
        return (struct visit){.status = NVML_ERROR_LIB_RM_VERSION_MISMATCH};
    return (struct visit){.machine = machine};
}

int visit_pause(struct visit *visit)
{
    pause_unlocked();
    *visit = reach_driver();
    return visit->status;
}

struct visit visit_machine(bool arguments_valid)
{
    pthread_mutex_lock(&lock);
    if (!library.users)
        return (struct visit){.status = NVML_ERROR_UNINITIALIZED};
    if (!arguments_valid)
        return (struct visit){.status = NVML_ERROR_INVALID_ARGUMENT};
    if (!library.manual_refresh)
        refresh();
    return reach_driver();
}

void visit_end(struct visit *visit)
{
    (void)visit;
    pthread_mutex_unlock(&lock);
}

static const struct sim_card *find_card(const struct machine *machine,
                                        const struct nvml_device *device)
{
    for (size_t i = 0; i < machine->card_count; i++) {
        const struct sim_card *card = &machine->cards[(device->index + i) % machine->card_count];
        if (string_equal(card->uuid, device->card_uuid))
            return card;
    }
    return NULL;
}

static int status_of(const struct sim_card *card)
{
    switch (card ? card->fault : CARD_FAULT_LOST) {
    case CARD_FAULT_LOST:
        return NVML_ERROR_GPU_IS_LOST;
    case CARD_FAULT_NO_PERMISSION:
        return NVML_ERROR_NO_PERMISSION;
    case CARD_FAULT_RESET_REQUIRED:
        return NVML_ERROR_RESET_REQUIRED;
    case CARD_FAULT_CRASH:
        raise(SIGKILL); /* which leaves no core file behind */
        return NVML_ERROR_UNKNOWN;
    default:
        return NVML_SUCCESS;
    }
}

int visit_move(struct visit *visit, const struct nvml_device *device)
{
    const struct sim_card *card = find_card(visit->machine, device);
    while (card && card->fault == CARD_FAULT_HANG) {
        if (visit_pause(visit) != NVML_SUCCESS)
            return visit->status;
        card = find_card(visit->machine, device);
    }
    *visit = (struct visit){.status = status_of(card), .machine = visit->machine, .card = card};
    if (!card || visit->status != NVML_SUCCESS || !*device->slice_uuid)
        return visit->status;
    for (size_t i = 0; i < card->slice_count; i++) {
        if (string_equal(card->slices[i].uuid, device->slice_uuid))
            visit->slice = &card->slices[i];
    }
    visit->status = visit->slice ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
    return visit->status;
}

struct visit visit_device(const struct nvml_device *device, bool arguments_valid)
{
    struct visit visit = visit_machine(device && arguments_valid);
    if (device && visit.status == NVML_SUCCESS)
        visit_move(&visit, device);
    return visit;
}

struct visit visit_card(const struct nvml_device *device, bool arguments_valid)
{
    return visit_device(device, arguments_valid && device && !*device->slice_uuid);
}

struct nvml_device *visit_handle(const struct visit *visit, const struct sim_card *card,
                                 const struct sim_slice *slice)
{
    size_t index = (size_t)(card - visit->machine->cards);
    const char *slice_uuid = slice ? slice->uuid : "";
    for (struct nvml_device *known = library.handles; known; known = known->next) {
        if (known->index == index && string_equal(known->card_uuid, card->uuid) &&
            string_equal(known->slice_uuid, slice_uuid))
            return known;
    }
    struct nvml_device *device = xcalloc(1, sizeof *device);
    *device = (struct nvml_device){.next = library.handles, .index = index};
    STRING_COPY(device->card_uuid, card->uuid);
    STRING_COPY(device->slice_uuid, slice_uuid);
    library.handles = device;
    return device;
}

int visit_set_mode(const struct visit *visit, unsigned mode)
{
    struct error err = {0};
    if (overlay_set(&library.overlay, &library.source, visit->card, mode, &err) == 0)
        return NVML_SUCCESS;
    fprintf(stderr, "gpulot simulator: cannot record the mode: %s\n", err.text);
    return NVML_ERROR_OPERATING_SYSTEM;
}

int answer_string(const char *value, char *buffer, unsigned size)
{
    if (!*value)
        return NVML_ERROR_NOT_SUPPORTED;
    if (strlen(value) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    string_copy(buffer, size, value);
    return NVML_SUCCESS;
}

int answer_number(int64_t value, unsigned *number)
{
    if (value == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    *number = (unsigned)value;
    return NVML_SUCCESS;
}

int nvmlInit_v2(void)
{
    pthread_mutex_lock(&lock);
    refresh();
    AUTO_VISIT struct visit visit = reach_driver();
    /* Print the error, since a status cannot carry a line number and other programs cannot ask. */
    if (!library.source.machine)
        fprintf(stderr, "gpulot simulator: %s\n", library.source.problem.text);
    library.users += visit.status == NVML_SUCCESS;
    return visit.status;
}

int nvmlShutdown(void)
{
    pthread_mutex_lock(&lock);
    bool started = library.users > 0;
    library.users -= started;
    pthread_mutex_unlock(&lock);
    return started ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

void gpulot_simulator_snapshot_v1(struct simulated_host *host)
{
    pthread_mutex_lock(&lock);
    library.manual_refresh = true;
    refresh();
    const struct machine *machine = library.source.machine;
    *host = (struct simulated_host){
        .edition = library.source.edition,
        .cpus = machine ? machine->cpus : UNKNOWN,
        .ram_mib = machine ? machine->ram_mib : UNKNOWN,
        .anyone_sets_modes = machine && machine->anyone_sets_modes,
    };
    STRING_COPY(host->machine_type, machine ? machine->machine_type : "");
    STRING_COPY(host->problem, machine ? "" : library.source.problem.text);
    pthread_mutex_unlock(&lock);
}
