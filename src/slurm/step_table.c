#include "slurm/step_table.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "batch/spool.h"

/* The file has the number of the next step, and then a record for each node of each step. A lock on
 * byte 0 guards the file, and one on byte 1 + N says that step N runs. */
struct record {
    int64_t step, node;
    struct slurm_use use;
};

#define TABLE_MOST_BYTES ((size_t)256 << 20)

static int set_lock(int table, int64_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return (int)TEMP_FAILURE_RETRY(fcntl(table, F_OFD_SETLKW, &lock));
}

static bool is_running(int table, int64_t step)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = 1 + step, .l_len = 1};
    return fcntl(table, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* Adds up the steps that still run, and copies their records to `kept`. */
static void read_steps(int table, const struct text *old, size_t count, struct slurm_use *used,
                       struct text *kept)
{
    struct record record;
    for (size_t at = sizeof(int64_t); at + sizeof record <= old->length; at += sizeof record) {
        memcpy(&record, old->data + at, sizeof record);
        if ((size_t)record.node >= count || !is_running(table, record.step))
            continue;
        used[record.node].tasks += record.use.tasks;
        used[record.node].cpus += record.use.cpus;
        used[record.node].cards |= record.use.cards;
        text_add_bytes(kept, &record, sizeof record);
    }
}

int slurm_step_table_open(struct error *err)
{
    AUTO_FREE char *path = batch_spool_path("steps");
    int table = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return table < 0 ? error_errno(err, errno, "%s", path) : table;
}

static int enter(int table, const struct slurm_step_request *request,
                 const struct batch_node *nodes, size_t count, struct slurm_use *got,
                 int64_t *number, struct error *err)
{
    AUTO_TEXT struct text old = {0}, kept = {0};
    lseek(table, 0, SEEK_SET);
    if (fd_read_all(table, TABLE_MOST_BYTES, &old, err) < 0)
        return error_wrap(err, "the table of steps");
    *number = 0;
    memcpy(number, text_get(&old), MIN(old.length, sizeof *number));
    text_add_bytes(&kept, &(int64_t){*number + 1}, sizeof *number);
    AUTO_FREE struct slurm_use *used = xcalloc(count, sizeof *used);
    read_steps(table, &old, count, used, &kept);
    if (!slurm_step_place(request, nodes, used, count, got))
        return 0;

    for (size_t i = 0; i < count && !request->overlaps; i++) {
        if (got[i].tasks)
            text_add_bytes(&kept, &(struct record){*number, (int64_t)i, got[i]},
                           sizeof(struct record));
    }
    if (set_lock(table, 1 + *number, F_WRLCK) < 0 ||
        pwrite(table, kept.data, kept.length, 0) != (ssize_t)kept.length ||
        ftruncate(table, (off_t)kept.length) < 0)
        return error_errno(err, errno, "cannot write the table of steps");
    return 1;
}

int slurm_step_table_enter(int table, const struct slurm_step_request *request,
                           const struct batch_node *nodes, size_t count, struct slurm_use *got,
                           int64_t *number, struct error *err)
{
    if (set_lock(table, 0, F_WRLCK) < 0)
        return error_errno(err, errno, "cannot lock the table of steps");
    int result = enter(table, request, nodes, count, got, number, err);
    set_lock(table, 0, F_UNLCK);
    return result;
}
