/* The child's side: it reads requests from its socket, and answers each in turn. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "probe/amd.h"
#include "probe/enumerate.h"
#include "probe/probe.h"

/* A claim or a client's socket that was left open here would last as long as a hang does. */
static void close_inherited(void)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int64_t fd = 0;
        if (integer_parse(entry->d_name, STDERR_FILENO + 1, INT32_MAX, &fd, NULL) == 0 &&
            fd != dirfd(listing))
            close((int)fd);
    }
    closedir(listing);
}

/* The parent made the socket, so this also notices a parent that has already died. */
static bool tie_to_parent(void)
{
    struct ucred maker;
    socklen_t size = sizeof maker;
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           getsockopt(CHILD_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 &&
           maker.pid == getppid();
}

static int obey(struct enumerator *nvml, struct amd_enumerator *amd,
                const struct probe_request *request)
{
    struct node *node = request->target.vendor == VENDOR_AMD ? amd_read(amd, request)
                                                             : enumerator_scan(nvml, request);
    struct answer answer = {.needs_restart = nvml->needs_restart, .outdated = nvml->outdated};
    struct error err;
    if (request->sets_mode &&
        enumerator_set_mode(nvml, node, request->uuid, request->mode, &err) < 0)
        STRING_COPY(answer.mode_failure, err.text);

    AUTO_TEXT struct text bytes = {0};
    text_add_bytes(&bytes, &answer, sizeof answer);
    node_pack(node, &bytes);
    node_free(node);
    answer.node_bytes = bytes.length - sizeof answer;
    memcpy(bytes.data, &answer, sizeof answer);
    return fd_write_all(CHILD_SOCKET_FD, bytes.data, bytes.length, NULL);
}

void probe_child_enter(int argc, char **argv)
{
    if (argc != 2 || !string_equal(argv[1], CHILD_ARGUMENT))
        return;
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, CHILD_PROGRESS_FD, 0);
    if (!tie_to_parent() || progress == MAP_FAILED) {
        log_notice("%s is for the program's own use", CHILD_ARGUMENT);
        exit(2);
    }
    prctl(PR_SET_NAME, CHILD_NAME);
    close_inherited();

    const char *machine_file = getenv("GPULOT_SIMULATE");
    struct enumerator nvml = {.simulated = machine_file && *machine_file, .progress = progress};
    struct amd_enumerator amd = {.progress = progress};
    struct probe_request request;
    while (TEMP_FAILURE_RETRY(recv(CHILD_SOCKET_FD, &request, sizeof request, MSG_WAITALL)) ==
           sizeof request) {
        if (obey(&nvml, &amd, &request) < 0)
            break;
    }
    enumerator_clear(&nvml);
    kfd_clear(&amd.topology);
    exit(0);
}
