#include "cap/hooks/budget.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cap/account.h"
#include "cap/hooks/lock.h"

#define DEVICES_REMEMBERED 64

static struct limits limits;
static _Atomic bool limits_known;
static struct account accounts[LIMITS_MAX];

static struct {
    _Atomic bool known;
    _Atomic uint64_t accounts;
} devices[DEVICES_REMEMBERED];

bool budgets_exist(void)
{
    if (!limits_known) {
        HOLD_LOCK;
        if (!limits_known)
            limits_read(&limits, environ, geteuid());
        limits_known = true;
    }
    return limits.count || limits.malformed;
}

static struct budget budget_of(const char *uuid, int ordinal)
{
    static _Atomic int times;
    if (!limits.malformed)
        return (struct budget){limits_select(&limits, uuid, ordinal)};
    if (times++ == 0)
        fprintf(stderr, "gpulot: %s is malformed, so no GPU memory is allowed\n", limits.malformed);
    return (struct budget){1};
}

static int read_uuid(int device, char text[static 37])
{
    /* Only the second version tells a MIG slice from its card. */
    struct cuda_uuid uuid = {0};
    int status = driver_function(CALL_cuDeviceGetUuid_v2) ? REAL(cuDeviceGetUuid_v2, &uuid, device)
                                                          : REAL(cuDeviceGetUuid, &uuid, device);
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text += snprintf(text, 3, "%02x", uuid.bytes[i]);
    }
    return status;
}

static bool uuids_matter(void)
{
    for (size_t i = 0; i < limits.count; i++) {
        if (*limits.items[i].uuid)
            return true;
    }
    return false;
}

int budget_of_device(int device, struct budget *budget)
{
    *budget = (struct budget){0};
    bool remembered = device >= 0 && device < DEVICES_REMEMBERED;
    if (remembered && devices[device].known) {
        budget->accounts = devices[device].accounts;
        return CUDA_SUCCESS;
    }
    char uuid[37] = "";
    int status = budgets_exist() && uuids_matter() ? read_uuid(device, uuid) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        return status;
    *budget = budget_of(uuid, device);
    if (remembered) {
        devices[device].accounts = budget->accounts;
        devices[device].known = true;
    }
    return CUDA_SUCCESS;
}

int budget_of_current_device(struct budget *budget)
{
    *budget = (struct budget){0};
    if (!budgets_exist())
        return CUDA_SUCCESS;
    int device = 0, status = REAL(cuCtxGetDevice, &device);
    return status == CUDA_SUCCESS ? budget_of_device(device, budget) : status;
}

int budget_of_location(struct cuda_location location, struct budget *budget)
{
    *budget = (struct budget){0};
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? budget_of_device(location.id, budget)
                                                        : CUDA_SUCCESS;
}

int budget_of_nvml_device(struct nvml_device *device, struct budget *budget)
{
    *budget = (struct budget){0};
    if (!budgets_exist())
        return NVML_SUCCESS;
    char uuid[LIMIT_UUID_SIZE] = "";
    int status = uuids_matter() ? REAL(nvmlDeviceGetUUID, device, uuid, sizeof uuid) : NVML_SUCCESS;
    unsigned index = 0;
    if (status == NVML_SUCCESS)
        *budget = budget_of(uuid, REAL(nvmlDeviceGetIndex, device, &index) ? -1 : (int)index);
    return status;
}

static struct account *account_at(int place)
{
    struct account *account = &accounts[place];
    int problem = account->limit ? 0 : account_open(account, &limits.items[place]);
    if (problem)
        fprintf(stderr, "gpulot: cannot use %s (%s), so this process is capped on its own\n",
                account->limit->path, strerror(problem));
    return account;
}

bool budget_charge(struct budget budget, uint64_t bytes)
{
    if (limits.malformed)
        return false;
    for (uint64_t rest = budget.accounts; rest; rest &= rest - 1) {
        if (!account_charge(account_at(__builtin_ctzll(rest)), bytes)) {
            budget_credit((struct budget){budget.accounts & ~rest}, bytes);
            return false;
        }
    }
    return true;
}

void budget_credit(struct budget budget, uint64_t bytes)
{
    for (uint64_t rest = budget.accounts; rest && bytes; rest &= rest - 1)
        account_credit(&accounts[__builtin_ctzll(rest)], bytes);
}

void budget_narrow(struct budget budget, uint64_t *total_bytes, uint64_t *free_bytes)
{
    for (uint64_t rest = budget.accounts; rest; rest &= rest - 1) {
        int place = __builtin_ctzll(rest);
        *total_bytes = limits.malformed ? 0 : MIN(*total_bytes, limits.items[place].bytes);
        if (!free_bytes)
            continue;
        uint64_t room_bytes = limits.malformed ? 0 : account_room(account_at(place));
        *free_bytes = MIN(*free_bytes, room_bytes);
    }
}

void budgets_forget(void)
{
    for (size_t i = 0; i < limits.count; i++)
        account_close(&accounts[i]);
    /* A child may set a mask of its own before it starts CUDA. */
    for (size_t i = 0; i < DEVICES_REMEMBERED; i++)
        devices[i].known = false;
}
