/* calls.h - NVML's functions by exported name. The simulator defines them, and the probe uses their
 * types. Each returns an enum nvml_status. The size of a buffer includes its NUL. */
#pragma once
#include "nvml/abi.h"

#pragma GCC visibility push(default)

int nvmlInit(void);
int nvmlInit_v2(void);
int nvmlInitWithFlags(unsigned flags);
int nvmlShutdown(void);
const char *nvmlErrorString(int status);
int nvmlSystemGetDriverVersion(char *version, unsigned size);
int nvmlSystemGetNVMLVersion(char *version, unsigned size);
int nvmlSystemGetCudaDriverVersion(int *version);
int nvmlSystemGetCudaDriverVersion_v2(int *version);
int nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size);

int nvmlDeviceGetCount(unsigned *count);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex(unsigned index, struct nvml_device **device);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
int nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nvml_device **device);

int nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size);
int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size);
int nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index);
int nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *minor);
int nvmlDeviceGetPciInfo(struct nvml_device *device, struct nvml_pci *pci);
int nvmlDeviceGetPciInfo_v2(struct nvml_device *device, struct nvml_pci *pci);
int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci);
int nvmlDeviceGetCudaComputeCapability(struct nvml_device *device, int *major, int *minor);
int nvmlDeviceGetVirtualizationMode(struct nvml_device *device, unsigned *mode);
int nvmlDeviceGetNumaNodeId(struct nvml_device *device, unsigned *node);
int nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory);
int nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory_v2 *memory);
int nvmlDeviceGetComputeMode(struct nvml_device *device, unsigned *mode);
int nvmlDeviceSetComputeMode(struct nvml_device *device, unsigned mode);

int nvmlDeviceGetUtilizationRates(struct nvml_device *device, struct nvml_utilization *rates);
int nvmlDeviceGetEncoderUtilization(struct nvml_device *device, unsigned *percent,
                                    unsigned *period_us);
int nvmlDeviceGetDecoderUtilization(struct nvml_device *device, unsigned *percent,
                                    unsigned *period_us);
int nvmlDeviceGetTemperature(struct nvml_device *device, unsigned sensor, unsigned *celsius);
int nvmlDeviceGetTemperatureV(struct nvml_device *device, struct nvml_temperature *temperature);
int nvmlDeviceGetFanSpeed(struct nvml_device *device, unsigned *percent);
int nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts);
int nvmlDeviceGetEnforcedPowerLimit(struct nvml_device *device, unsigned *milliwatts);
int nvmlDeviceGetBAR1MemoryInfo(struct nvml_device *device, struct nvml_bar1 *bar1);
int nvmlDeviceGetMemoryErrorCounter(struct nvml_device *device, unsigned error_type,
                                    unsigned counter_type, unsigned location, uint64_t *count);
int nvmlDeviceGetTotalEccErrors(struct nvml_device *device, unsigned error_type,
                                unsigned counter_type, uint64_t *count);
int nvmlDeviceGetRemappedRows(struct nvml_device *device, unsigned *corrected,
                              unsigned *uncorrected, unsigned *pending, unsigned *failed);
int nvmlDeviceGetRetiredPagesPendingStatus(struct nvml_device *device, unsigned *pending);
int nvmlDeviceGetFieldValues(struct nvml_device *device, int count, struct nvml_field *fields);
int nvmlDeviceGetClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz);
int nvmlDeviceGetMaxClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz);
int nvmlDeviceGetMaxPcieLinkGeneration(struct nvml_device *device, unsigned *generation);
int nvmlDeviceGetMaxPcieLinkWidth(struct nvml_device *device, unsigned *lanes);
int nvmlDeviceGetDisplayMode(struct nvml_device *device, unsigned *attached);
int nvmlDeviceGetPersistenceMode(struct nvml_device *device, unsigned *on);

/* With too little room these give NVML_ERROR_INSUFFICIENT_SIZE, and the count that is needed. */
typedef int nvml_processes_v1_fn(struct nvml_device *device, unsigned *count,
                                 struct nvml_process_v1 *processes);
typedef int nvml_processes_fn(struct nvml_device *device, unsigned *count,
                              struct nvml_process *processes);
nvml_processes_v1_fn nvmlDeviceGetComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses,
    nvmlDeviceGetMPSComputeRunningProcesses;
nvml_processes_fn nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3,
    nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3,
    nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetMPSComputeRunningProcesses_v3;

int nvmlDeviceGetMigMode(struct nvml_device *device, unsigned *current, unsigned *pending);
int nvmlDeviceGetMaxMigDeviceCount(struct nvml_device *device, unsigned *count);
int nvmlDeviceGetMigDeviceHandleByIndex(struct nvml_device *device, unsigned index,
                                        struct nvml_device **slice);
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(struct nvml_device *slice,
                                                 struct nvml_device **device);
int nvmlDeviceIsMigDeviceHandle(struct nvml_device *device, unsigned *is_slice);
int nvmlDeviceGetGpuInstanceId(struct nvml_device *slice, unsigned *id);
int nvmlDeviceGetComputeInstanceId(struct nvml_device *slice, unsigned *id);
int nvmlDeviceGetAttributes_v2(struct nvml_device *slice, struct nvml_attributes *attributes);

int nvmlDeviceGetTopologyCommonAncestor(struct nvml_device *a, struct nvml_device *b,
                                        unsigned *level);
int nvmlDeviceGetP2PStatus(struct nvml_device *a, struct nvml_device *b, unsigned capability,
                           unsigned *p2p_status);
int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, unsigned *active);
int nvmlDeviceGetNvLinkRemoteDeviceType(struct nvml_device *device, unsigned link, unsigned *type);
int nvmlDeviceGetNvLinkRemotePciInfo(struct nvml_device *device, unsigned link,
                                     struct nvml_pci *pci);
int nvmlDeviceGetNvLinkRemotePciInfo_v2(struct nvml_device *device, unsigned link,
                                        struct nvml_pci *pci);
int nvmlDeviceGetGpuFabricInfo(struct nvml_device *device, struct nvml_fabric *fabric);
/* With version 2, `fabric` is only as long as a struct nvml_fabric_v2. */
int nvmlDeviceGetGpuFabricInfoV(struct nvml_device *device, struct nvml_fabric_v3 *fabric);

int nvmlEventSetCreate(struct nvml_event_set **set);
int nvmlEventSetFree(struct nvml_event_set *set);
int nvmlEventSetWait(struct nvml_event_set *set, struct nvml_event *event, unsigned timeout_ms);
int nvmlEventSetWait_v2(struct nvml_event_set *set, struct nvml_event *event, unsigned timeout_ms);
int nvmlDeviceGetSupportedEventTypes(struct nvml_device *device, uint64_t *types);
int nvmlDeviceRegisterEvents(struct nvml_device *device, uint64_t types,
                             struct nvml_event_set *set);

#pragma GCC visibility pop
