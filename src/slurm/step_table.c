#include "slurm/step_table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "batch/spool.h"

/* The file has the number of the next step, and then a record for each node of each step. */
struct record {
    int64_t pid, start_ticks, node;
    struct slurm_use use;
};

#define TABLE_MOST_BYTES ((size_t)256 << 20)

/* Adds up the steps that still run, and copies their records to `kept`. */
static void read_steps(const struct text *table, size_t count, struct slurm_use *used,
                       struct text *kept)
{
    struct record record;
    for (size_t at = sizeof(int64_t); at + sizeof record <= table->length; at += sizeof record) {
        memcpy(&record, table->data + at, sizeof record);
        if ((size_t)record.node >= count ||
            !process_alive((struct process){(pid_t)record.pid, record.start_ticks}))
            continue;
        used[record.node].tasks += record.use.tasks;
        used[record.node].cpus += record.use.cpus;
        used[record.node].cards |= record.use.cards;
        text_add_bytes(kept, &record, sizeof record);
    }
}

int slurm_step_table_enter(const struct slurm_step_request *request, const struct batch_node *nodes,
                           size_t count, struct slurm_use *got, int64_t *number, struct error *err)
{
    AUTO_FREE char *path = batch_spool_path("steps");
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    AUTO_TEXT struct text table = {0}, kept = {0};
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_read_all(fd, TABLE_MOST_BYTES, &table, err) < 0)
        return error_wrap(err, "%s", path);
    *number = 0;
    memcpy(number, text_get(&table), MIN(table.length, sizeof *number));
    text_add_bytes(&kept, &(int64_t){*number + 1}, sizeof *number);

    AUTO_FREE struct slurm_use *used = xcalloc(count, sizeof *used);
    read_steps(&table, count, used, &kept);
    if (!slurm_step_place(request, nodes, used, count, got))
        return 0;
    struct process self = process_identify(getpid());
    for (size_t i = 0; i < count && !request->overlaps; i++) {
        if (got[i].tasks)
            text_add_bytes(&kept, &(struct record){self.pid, self.start_ticks, (int64_t)i, got[i]},
                           sizeof(struct record));
    }
    if (pwrite(fd, kept.data, kept.length, 0) != (ssize_t)kept.length ||
        ftruncate(fd, (off_t)kept.length) < 0)
        return error_errno(err, errno, "cannot write %s", path);
    return 1;
}
