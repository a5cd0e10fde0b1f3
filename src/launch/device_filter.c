#include "launch/device_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

/* The kernel attaches no more to one cgroup. */
#define FILTERS_MOST 64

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
