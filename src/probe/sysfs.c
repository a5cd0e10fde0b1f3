#include "probe/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"
#include "nvml/notation.h"

#define NVIDIA_VENDOR_ID 0x10de
#define DISPLAY_BASE_CLASS 0x03
#define BRIDGE_CLASS 0x0680             /* less the interface byte */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* its inode, which the kernel fixes */
#define MOST_CPUS 8192
#define MOST_ENTRIES 65536

char *sysfs_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return file_read_value(path);
}

/* UNKNOWN for "max" and "-1" too, which is how the kernel says "no limit" and "none". */
static int64_t leading_number(const char *text)
{
    if (!text)
        return UNKNOWN;
    text += strspn(text, " ");
    return isdigit((unsigned char)*text) ? strtoll(text, NULL, 0) : UNKNOWN;
}

int64_t sysfs_number(const char *folder, const char *name)
{
    AUTO_FREE char *text = sysfs_text(folder, name);
    return leading_number(text);
}

int64_t sysfs_mib(const char *folder, const char *name)
{
    int64_t bytes = sysfs_number(folder, name);
    return bytes == UNKNOWN ? UNKNOWN : bytes >> 20;
}

static int compare_numbers(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

struct numbers sysfs_list_numbers(const char *folder)
{
    struct numbers numbers = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return numbers;
    for (const struct dirent *entry; numbers.count < MOST_ENTRIES && (entry = readdir(listing));) {
        int64_t number = 0;
        if (integer_parse(entry->d_name, 0, INT32_MAX, &number, NULL) == 0)
            *ARRAY_PUSH(numbers.items, numbers.count) = number;
    }
    closedir(listing);
    if (numbers.count)
        qsort(numbers.items, numbers.count, sizeof *numbers.items, compare_numbers);
    return numbers;
}

void numbers_clear(struct numbers *numbers)
{
    free(numbers->items);
    *numbers = (struct numbers){0};
}

static void lower_to(int64_t *value, int64_t limit)
{
    if (limit > 0 && (*value == UNKNOWN || limit < *value))
        *value = limit;
}

static void apply_quota(struct host_facts *facts, int64_t quota_us, int64_t period_us)
{
    if (quota_us > 0 && quota_us < INT64_MAX / 1000 && period_us > 0)
        lower_to(&facts->cpu_milli, quota_us * 1000 / period_us);
}

/* A folder has the files of one version of cgroups at most, so both can be tried. */
static void apply_cgroup(struct host_facts *facts, const char *folder)
{
    lower_to(&facts->ram_mib, sysfs_number(folder, "memory.max") / (1 << 20));
    lower_to(&facts->ram_mib, sysfs_number(folder, "memory.limit_in_bytes") / (1 << 20));
    AUTO_FREE char *both = sysfs_text(folder, "cpu.max");
    if (both)
        apply_quota(facts, leading_number(both), leading_number(strchr(both, ' ')));
    apply_quota(facts, sysfs_number(folder, "cpu.cfs_quota_us"),
                sysfs_number(folder, "cpu.cfs_period_us"));
}

/* Every ancestor's limit binds too. In a container only the topmost folder may exist. */
static void apply_cgroups(const char *root, struct host_facts *facts)
{
    AUTO_FREE char *memberships = sysfs_text(root, "proc/self/cgroup");
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, memberships ? memberships : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *controllers = strchr(lines.items[i], ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
            *end = '\0';
            AUTO_FREE char *folder = xasprintf("%s/sys/fs/cgroup/%s%s", root, controllers, path);
            apply_cgroup(facts, folder);
        }
    }
}

static int64_t affinity_cpu_milli(void)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0)
        return UNKNOWN;
    return INT64_C(1000) * CPU_COUNT_S(sizeof allowed, allowed);
}

static int64_t total_ram_mib(const char *root)
{
    static const char key[] = "MemTotal:";
    AUTO_FREE char *text = sysfs_text(root, "proc/meminfo");
    const char *line = text ? strstr(text, key) : NULL;
    int64_t total_kib = line ? leading_number(line + strlen(key)) : UNKNOWN;
    return total_kib == UNKNOWN ? UNKNOWN : total_kib / 1024;
}

/* Those whose class is `class` once it has been shifted right. */
static int count_nvidia_devices(const char *root, int shift, int class)
{
    AUTO_FREE char *devices = xasprintf("%s/sys/bus/pci/devices", root);
    DIR *listing = opendir(devices);
    if (!listing)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        AUTO_FREE char *folder = xasprintf("%s/%s", devices, entry->d_name);
        count += sysfs_number(folder, "vendor") == NVIDIA_VENDOR_ID &&
                 sysfs_number(folder, "class") >> shift == class;
    }
    closedir(listing);
    return count;
}

bool sysfs_has_nvswitch(const char *root)
{
    return count_nvidia_devices(root, 8, BRIDGE_CLASS) > 0;
}

static bool is_in_container(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) < 0 || namespace.st_ino != FIRST_PID_NAMESPACE;
}

void sysfs_read_host(const char *root, struct host_facts *facts)
{
    *facts = (struct host_facts){
        .cpu_milli = affinity_cpu_milli(),
        .ram_mib = total_ram_mib(root),
        .nvidia_pci_count = count_nvidia_devices(root, 16, DISPLAY_BASE_CLASS),
        .in_container = is_in_container(),
    };
    apply_cgroups(root, facts);
    AUTO_FREE char *product = sysfs_text(root, "sys/class/dmi/id/product_name");
    STRING_COPY(facts->machine_type, product ? product : "");
}

/* NULL if the id is malformed. The caller frees it. */
static char *slot_folder(const char *root, const char *bus_id)
{
    struct nvml_pci pci;
    if (!bus_id_parse(bus_id, &pci))
        return NULL;
    return xasprintf("%s/sys/bus/pci/devices/%04x:%02x:%02x%s", root, pci.domain, pci.bus,
                     pci.device, strchr(pci.bus_id, '.'));
}

struct pci_slot sysfs_read_slot(const char *root, const char *bus_id)
{
    AUTO_FREE char *folder = slot_folder(root, bus_id);
    if (!folder)
        return (struct pci_slot){UNKNOWN, UNKNOWN};
    return (struct pci_slot){(int)sysfs_number(folder, "numa_node"),
                             (int)sysfs_number(folder, "class")};
}

char *sysfs_pci_root(const char *root, const char *bus_id)
{
    AUTO_FREE char *folder = slot_folder(root, bus_id);
    AUTO_FREE char *path = folder ? realpath(folder, NULL) : NULL;
    const char *found = path ? strstr(path, "/sys/devices/") : NULL;
    found = found ? strstr(found, "/pci") : NULL;
    return found ? xstrndup(found + 1, strcspn(found + 1, "/")) : NULL;
}
