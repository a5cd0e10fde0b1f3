#include "launch/devices.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define NVIDIA_MAJOR 195
#define DRM_MAJOR 226
/* The kernel attaches no more to one cgroup. */
#define FILTERS_MOST 64
#define MIG_MINORS_FILE "/proc/driver/nvidia-caps/mig-minors"

static void deny(struct devices *denied, dev_t number)
{
    for (size_t i = 0; i < denied->count; i++) {
        if (denied->numbers[i] == number)
            return;
    }
    *ARRAY_PUSH(denied->numbers, denied->count) = number;
}

static void deny_node(struct devices *denied, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISCHR(status.st_mode))
        deny(denied, status.st_rdev);
}

static bool minor_is_granted(const struct node *node, const struct grant *grant, int64_t minor)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(node, grant->gpus[i].card_uuid, NULL);
        if (gpu && gpu->vendor == VENDOR_NVIDIA && gpu->minor == minor)
            return true;
    }
    return false;
}

/* A slice is reached through its card's node and a capability node of its own. */
static void deny_slices(const char *folder, const struct gpu *gpu, const struct grant *grant,
                        struct devices *denied)
{
    AUTO_FREE char *minors = gpu->slice_count ? file_read_value(MIG_MINORS_FILE) : NULL;
    for (size_t i = 0; minors && i < gpu->slice_count; i++) {
        const struct mig_slice *slice = &gpu->slices[i];
        AUTO_FREE char *key = xasprintf("gpu%d/gi%d/ci%d/access ", gpu->minor, slice->gpu_instance,
                                        slice->compute_instance);
        const char *line = strstr(minors, key);
        if (!line || grant_find(grant, slice->uuid))
            continue;
        AUTO_FREE char *path =
            xasprintf("%s/nvidia-caps/nvidia-cap%ld", folder, strtol(line + strlen(key), NULL, 10));
        deny_node(denied, path);
    }
}

/* All AMD cards share /dev/kfd, but it serves a process only those whose render node it may open.
 */
static void deny_render_node(const char *folder, const struct gpu *gpu, struct devices *denied)
{
    AUTO_FREE char *path = xasprintf("%s/dri/renderD%d", folder, gpu->minor);
    deny(denied, makedev(DRM_MAJOR, (unsigned)gpu->minor));
    deny_node(denied, path);
}

void devices_not_granted(const char *folder, const struct node *node, const struct grant *grant,
                         struct devices *denied)
{
    /* By number as well, since the driver makes a node only when someone first wants it. */
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (grant_find(grant, gpu->uuid))
            deny_slices(folder, gpu, grant, denied);
        else if (gpu->minor != UNKNOWN && gpu->vendor == VENDOR_NVIDIA)
            deny(denied, makedev(NVIDIA_MAJOR, (unsigned)gpu->minor));
        else if (gpu->minor != UNKNOWN)
            deny_render_node(folder, gpu, denied);
    }
    AUTO_FREE char *pattern = xasprintf("%s/nvidia[0-9]*", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *digits = strrchr(found.gl_pathv[i], '/') + strlen("/nvidia");
        int64_t minor = 0;
        if (integer_parse(digits, 0, INT32_MAX, &minor, NULL) == 0 &&
            !minor_is_granted(node, grant, minor))
            deny_node(denied, found.gl_pathv[i]);
    }
    globfree(&found);
}

struct program {
    struct bpf_insn *steps;
    size_t count;
};

static void emit(struct program *program, uint8_t code, uint8_t target, uint8_t source,
                 size_t offset, unsigned value)
{
    *ARRAY_PUSH(program->steps, program->count) =
        (struct bpf_insn){code, target & 0xfU, source & 0xfU, (int16_t)offset, (int32_t)value};
}

static void emit_return(struct program *program, unsigned allowed)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void compile_filter(const struct devices *denied, struct program *program)
{
    enum { TYPE = BPF_REG_2, MAJOR, MINOR };
    const uint8_t load = BPF_LDX | BPF_W | BPF_MEM, skip_unless = BPF_JMP | BPF_JNE | BPF_K;
    emit(program, load, TYPE, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, access_type), 0);
    emit(program, BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, 0xffff);
    emit(program, load, MAJOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major), 0);
    emit(program, load, MINOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor), 0);
    for (size_t i = 0; i < denied->count; i++) {
        emit(program, skip_unless, TYPE, 0, 4, BPF_DEVCG_DEV_CHAR);
        emit(program, skip_unless, MAJOR, 0, 3, major(denied->numbers[i]));
        emit(program, skip_unless, MINOR, 0, 2, minor(denied->numbers[i]));
        emit_return(program, 0);
    }
    emit_return(program, 1);
}

static int bpf_call(enum bpf_cmd command, union bpf_attr *call)
{
    return (int)syscall(SYS_bpf, command, call, sizeof *call);
}

static int attach_filter(int cgroup, const char *name, const struct devices *denied,
                         struct error *err)
{
    struct program program = {0};
    compile_filter(denied, &program);
    AUTO_FREE struct bpf_insn *steps = program.steps;
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    call.insns = (uintptr_t)steps;
    call.insn_cnt = (uint32_t)program.count;
    call.license = (uintptr_t) "Apache-2.0";
    STRING_COPY(call.prog_name, name);
    AUTO_CLOSE int program_fd = bpf_call(BPF_PROG_LOAD, &call);
    if (program_fd < 0)
        return error_errno(err, errno, "cannot load the device filter");

    memset(&call, 0, sizeof call);
    call.target_fd = (uint32_t)cgroup;
    call.attach_bpf_fd = (uint32_t)program_fd;
    call.attach_type = BPF_CGROUP_DEVICE;
    call.attach_flags = BPF_F_ALLOW_MULTI;
    return bpf_call(BPF_PROG_ATTACH, &call) < 0
               ? error_errno(err, errno, "cannot attach the device filter")
               : 0;
}

int devices_deny_v2(const char *cgroup, const struct devices *denied, struct error *err)
{
    AUTO_CLOSE int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "%s", cgroup);
    return attach_filter(fd, "", denied, err) < 0 ? error_wrap(err, "%s", cgroup) : 0;
}

static void detach_if_named(int cgroup, uint32_t id, const char *name)
{
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.prog_id = id;
    AUTO_CLOSE int program = bpf_call(BPF_PROG_GET_FD_BY_ID, &call);
    struct bpf_prog_info info;
    memset(&info, 0, sizeof info);
    memset(&call, 0, sizeof call);
    call.info.bpf_fd = (uint32_t)program;
    call.info.info_len = sizeof info;
    call.info.info = (uintptr_t)&info;
    if (program < 0 || bpf_call(BPF_OBJ_GET_INFO_BY_FD, &call) < 0 ||
        !string_equal(info.name, name))
        return;
    memset(&call, 0, sizeof call);
    call.target_fd = (uint32_t)cgroup;
    call.attach_bpf_fd = (uint32_t)program;
    call.attach_type = BPF_CGROUP_DEVICE;
    bpf_call(BPF_PROG_DETACH, &call);
}

int devices_replace_filter(const char *cgroup, const char *name, const struct devices *denied,
                           struct error *err)
{
    AUTO_CLOSE int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint32_t ids[FILTERS_MOST] = {0};
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.query.target_fd = (uint32_t)fd;
    call.query.attach_type = BPF_CGROUP_DEVICE;
    call.query.prog_ids = (uintptr_t)ids;
    call.query.prog_cnt = FILTERS_MOST;
    if (fd < 0 || bpf_call(BPF_PROG_QUERY, &call) < 0)
        return error_errno(err, errno, "%s", cgroup);

    /* The new one comes first, so that the devices are never open in between. */
    if (denied && attach_filter(fd, name, denied, err) < 0)
        return error_wrap(err, "%s", cgroup);
    for (uint32_t i = 0; i < call.query.prog_cnt; i++)
        detach_if_named(fd, ids[i], name);
    return 0;
}
