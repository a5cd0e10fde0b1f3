#include "sim/nvml/visit.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "sim/overlay.h"

#define PAUSE_MS 10
#define NVIDIA_VENDOR_ID 0x10de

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

    return (struct visit){.machine = machine};
}

int visit_pause(struct visit *visit)
{
    pause_unlocked();
    *visit = reach_driver();
    return visit->status;
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A line for each call: the caller's pid, the function, and the card's index or "-". */
static void log_call(const struct machine *machine, const char *call,
                     const struct nvml_device *device)
{
    if (!*machine->call_log)
        return;
    AUTO_CLOSE int fd = open(machine->call_log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (device)
        dprintf(fd, "%d %s %zu\n", getpid(), call, device->index);
    else
        dprintf(fd, "%d %s -\n", getpid(), call);
}

/* Does what the file says of this call. The lock stays held meanwhile, as the driver's does. */
static struct visit make_call(const char *call, const struct nvml_device *device)
{
    struct visit visit = reach_driver();
    const struct machine *machine = visit.machine;
    if (!machine || !string_starts(call, "nvml"))
        return visit;
    log_call(machine, call, device);
    for (size_t i = 0; i < machine->unsupported_call_count; i++) {
        if (string_equal(machine->unsupported_calls[i], call))
            return (struct visit){.status = NVML_ERROR_NOT_SUPPORTED};
    }
    /* A sleep would overshoot the shorter latencies many times over. */
    int64_t latency_us = strstr(call, "RunningProcesses") ? machine->latency.process_list_us
                                                          : machine->latency.other_us;
    for (int64_t end_us = latency_us > 0 ? now_us() + latency_us : 0; end_us && now_us() < end_us;)
        sched_yield();
    return visit;
}

static struct visit begin_visit(const char *call, const struct nvml_device *device,
                                bool arguments_valid)
{
    pthread_mutex_lock(&lock);
    if (!library.users)
        return (struct visit){.status = NVML_ERROR_UNINITIALIZED};
    if (!arguments_valid)
        return (struct visit){.status = NVML_ERROR_INVALID_ARGUMENT};
    if (!library.manual_refresh)
        refresh();
    return make_call(call, device);
}

struct visit visit_machine(const char *call, bool arguments_valid)
{
    return begin_visit(call, NULL, arguments_valid);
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

struct visit visit_device(const char *call, const struct nvml_device *device, bool arguments_valid)
{
    struct visit visit = begin_visit(call, device, device && arguments_valid);
    if (device && visit.status == NVML_SUCCESS)
        visit_move(&visit, device);
    return visit;
}

struct visit visit_card(const char *call, const struct nvml_device *device, bool arguments_valid)
{
    return visit_device(call, device, arguments_valid && device && !*device->slice_uuid);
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

int answer_pci(const struct nvml_pci *value, struct nvml_pci *pci, size_t size)
{
    if (!*value->bus_id)
        return NVML_ERROR_NOT_SUPPORTED;
    memcpy(pci, value, size);
    pci->device_id = NVIDIA_VENDOR_ID;
    return NVML_SUCCESS;
}

/* The library and the kernel module compare versions only here. A process that has got past this
 * goes on working with the library that it has loaded. */
static int start(const char *call)
{
    pthread_mutex_lock(&lock);
    refresh();
    AUTO_VISIT struct visit visit = make_call(call, NULL);
    /* Print the error, since a status cannot carry a line number and other programs cannot ask. */
    if (!library.source.machine)
        fprintf(stderr, "gpulot simulator: %s\n", library.source.problem.text);
    if (visit.machine && visit.machine->fault == DRIVER_FAULT_MISMATCH)
        return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    library.users += visit.status == NVML_SUCCESS;
    return visit.status;
}

int nvmlInit(void)
{
    return start(__func__);
}

int nvmlInit_v2(void)
{
    return start(__func__);
}

int nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return start(__func__);
}

int nvmlShutdown(void)
{
    pthread_mutex_lock(&lock);
    bool started = library.users > 0;
    library.users -= started;
    if (started && library.source.machine)
        log_call(library.source.machine, __func__, NULL);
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
        .library_replaced = machine && machine->fault == DRIVER_FAULT_MISMATCH,
    };
    for (size_t i = 0; machine && i < machine->card_count; i++)
        host->has_nvswitch |=
            machine->cards[i].lane_count && machine->cards[i].lanes[0] == LANE_TO_SWITCH;
    STRING_COPY(host->machine_type, machine ? machine->machine_type : "");
    STRING_COPY(host->problem, machine ? "" : library.source.problem.text);
    pthread_mutex_unlock(&lock);
}
