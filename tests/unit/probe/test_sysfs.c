#include "probe/sysfs.h"
#include "sandbox.h"

#define DEVICES "sys/bus/pci/devices/"

static void test_an_empty_tree_is_unknown(void **state)
{
    (void)state;
    struct host_facts facts;
    sysfs_read_host(".", &facts);
    assert_int_equal(facts.ram_mib, UNKNOWN);
    assert_true(facts.cpu_milli >= 1000);
    assert_int_equal(facts.nvidia_pci_count, 0);
    assert_string_equal(facts.machine_type, "");
}

static void test_limits_of_cgroup_v2(void **state)
{
    (void)state;
    sandbox_write("proc/meminfo", "MemTotal:       65536000 kB\nMemFree: 1 kB\n");
    sandbox_write("proc/self/cgroup", "0::/slurm/job_7/step_0\n");
    sandbox_write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n");
    sandbox_write("sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000\n");
    struct host_facts facts;
    sysfs_read_host(".", &facts);
    assert_int_equal(facts.ram_mib, 64000);

    sandbox_write("sys/fs/cgroup/slurm/job_7/memory.max", "8589934592\n");
    sandbox_write("sys/fs/cgroup/cpu.max", "50000 100000\n");
    sysfs_read_host(".", &facts);
    assert_int_equal(facts.ram_mib, 8192);
    assert_int_equal(facts.cpu_milli, 500);
}

static void test_limits_of_cgroup_v1(void **state)
{
    (void)state;
    sandbox_write("proc/meminfo", "MemTotal:       65536000 kB\n");
    sandbox_write("proc/self/cgroup", "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n0::/\n");
    sandbox_write("sys/fs/cgroup/memory/docker/ab/memory.limit_in_bytes", "9223372036854771712\n");
    sandbox_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    sandbox_write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n");
    sandbox_write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    struct host_facts facts;
    sysfs_read_host(".", &facts);
    assert_int_equal(facts.ram_mib, 1024);
    assert_int_equal(facts.cpu_milli, 250);
}

static void test_pci_devices(void **state)
{
    (void)state;
    sandbox_write(DEVICES "0008:af:00.0/vendor", "0x10de\n");
    sandbox_write(DEVICES "0008:af:00.0/class", "0x030200\n");
    sandbox_write(DEVICES "0008:af:00.0/numa_node", "1\n");
    sandbox_write(DEVICES "0008:af:00.1/vendor", "0x10de\n"); /* its sound device */
    sandbox_write(DEVICES "0008:af:00.1/class", "0x040300\n");
    sandbox_write(DEVICES "0000:01:00.0/vendor", "0x1a03\n");
    sandbox_write(DEVICES "0000:01:00.0/class", "0x030000\n");
    sandbox_write(DEVICES "0000:01:00.0/numa_node", "-1\n");
    sandbox_write("sys/class/dmi/id/product_name", "DGX A100\n");

    struct host_facts facts;
    sysfs_read_host(".", &facts);
    assert_int_equal(facts.nvidia_pci_count, 1);
    assert_string_equal(facts.machine_type, "DGX A100");
    struct pci_slot slot = sysfs_read_slot(".", "00000008:AF:00.0");
    assert_int_equal(slot.numa_node, 1);
    assert_int_equal(slot.pci_class, 0x030200);
    assert_int_equal(sysfs_read_slot(".", "00000000:01:00.0").numa_node, UNKNOWN);
    assert_int_equal(sysfs_read_slot(".", "").pci_class, UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandboxed_test(test_an_empty_tree_is_unknown),
        sandboxed_test(test_limits_of_cgroup_v2),
        sandboxed_test(test_limits_of_cgroup_v1),
        sandboxed_test(test_pci_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
