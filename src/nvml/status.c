#include "nvml/status.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"
#include "nvml/abi.h"

static const char *const texts[] = {
    [NVML_SUCCESS] = "success",
    [NVML_ERROR_UNINITIALIZED] = "NVML was not started",
    [NVML_ERROR_INVALID_ARGUMENT] = "invalid argument",
    [NVML_ERROR_NOT_SUPPORTED] = "not supported",
    [NVML_ERROR_NO_PERMISSION] = "no permission",
    [NVML_ERROR_NOT_FOUND] = "not found",
    [NVML_ERROR_INSUFFICIENT_SIZE] = "the buffer is too small",
    [NVML_ERROR_INSUFFICIENT_POWER] = "a power cable is not connected",
    [NVML_ERROR_DRIVER_NOT_LOADED] = "the kernel module is not loaded",
    [NVML_ERROR_TIMEOUT] = "timed out",
    [NVML_ERROR_IRQ_ISSUE] = "the card's interrupts do not arrive",
    [NVML_ERROR_LIBRARY_NOT_FOUND] = "the driver's library is missing",
    [NVML_ERROR_FUNCTION_NOT_FOUND] = "this driver lacks the call",
    [NVML_ERROR_GPU_IS_LOST] = "the card has fallen off the bus",
    [NVML_ERROR_RESET_REQUIRED] = "the card needs a reset",
    [NVML_ERROR_OPERATING_SYSTEM] = "the operating system blocks access",
    [NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "the library and the kernel module differ in version",
    [NVML_ERROR_IN_USE] = "the card is in use",
    [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "unknown version of a structure",
    [NVML_ERROR_DEPRECATED] = "this driver has withdrawn the call",
    [NVML_ERROR_GPU_NOT_FOUND] = "no card was found",
};

const char *nvml_status_text(int status)
{
    bool listed = status >= 0 && (size_t)status < ARRAY_LEN(texts) && texts[status];
    return listed ? texts[status] : "unknown error";
}
