#include "cluster/agent/read_as_user.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "launch/command.h"
#include "node/account.h"
#include "rpc/server.h"
#include "worker/worker.h"

struct reader {
    struct rpc_server *server;
    struct rpc_watch client;
    struct file_piece piece;
    struct worker *worker; /* NULL once it is done */
    struct error failure;
    int64_t size;
};

/* The output is the file's size, and then the bytes. */
static int read_piece(const void *input, struct text *output, struct error *err)
{
    const struct reader *reader = input;
    const struct file_piece *piece = &reader->piece;
    if (command_become_user(&reader->client.rpc->caller.credential, err) < 0)
        return -1;
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(piece->path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "%s", piece->path);
    int64_t size = status.st_size;
    text_add_bytes(output, (const char *)&size, sizeof size);
    if (size && fd_read_at(fd, piece->offset, piece->most, output, err) < 0)
        return error_wrap(err, "%s", piece->path);
    return 0;
}

static void on_done(const struct text *output, const struct error *failure, void *context)
{
    struct reader *reader = context;
    reader->worker = NULL;
    rpc_server_wake(reader->server);
    if (failure && failure->kind != ERROR_BUSY) {
        reader->failure = *failure;
    } else if (failure || output->length < sizeof reader->size) {
        error_set(&reader->failure, ERROR_BUSY, "%s cannot be read just now", reader->piece.path);
    } else {
        memcpy(&reader->size, output->data, sizeof reader->size);
        text_add_bytes(&reader->client.rpc->reply.attachment, output->data + sizeof reader->size,
                       output->length - sizeof reader->size);
    }
}

static void on_client_close(struct rpc_watch *watch, enum rpc_close how)
{
    (void)how;
    AUTO_FREE struct reader *reader = CONTAINER_OF(watch, struct reader, client);
    worker_cancel(reader->worker);
    free((char *)reader->piece.path);
}

static int start(struct agent *a, struct rpc *rpc, struct file_piece piece, struct error *err)
{
    struct caller *caller = &rpc->caller;
    struct job_origin origin = {.user_name = caller->name};
    STRING_COPY(origin.host, caller->host);
    int known =
        account_resolve(a->node, &origin, caller->uid, rpc->arrived_ms, &caller->credential, err);
    /* ERROR_NOT_FOUND would read as a file that is not there yet. */
    if (known < 0 && err->kind == ERROR_NOT_FOUND)
        err->kind = ERROR_DENIED;
    if (known <= 0)
        return known < 0 ? -1 : RPC_AGAIN;

    struct reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct reader){a->node->server, .piece = piece};
    reader->piece.path = xstrdup(piece.path);
    rpc_attach(rpc, &reader->client, on_client_close);
    reader->worker =
        worker_start_for_user(a->readers, caller->uid, read_piece, reader, on_done, reader);
    return RPC_AGAIN;
}

int read_as_user(struct agent *a, struct rpc *rpc, struct file_piece piece, int64_t *size,
                 struct error *err)
{
    struct rpc_watch *watch = rpc_find_watch(rpc, on_client_close);
    if (!watch)
        return start(a, rpc, piece, err);
    const struct reader *reader = CONTAINER_OF(watch, struct reader, client);
    if (reader->worker)
        return RPC_AGAIN;
    *size = reader->size;
    const struct error failure = reader->failure;
    rpc_detach(watch);
    on_client_close(watch, RPC_HUNG_UP);
    return failure.kind ? error_set(err, failure.kind, "%s", failure.text) : 0;
}
