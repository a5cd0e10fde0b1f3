#include "web/logs.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "api/job_log.h"
#include "base/alloc.h"
#include "http/long_reply.h"
#include "web/range.h"
#include "web/reply.h"

#define TIMEOUT_MS 30000
#define CHILDREN 4
#define TRANSFERS_MOST 64
#define PIECE_BYTES (128 << 10)
#define LOG_TYPE "text/plain; charset=utf-8"

/* What a worker's output begins with. The first bytes of the range follow. */
struct piece {
    int64_t size; /* of the log */
    bool is_satisfiable;
    int64_t first, end;
    char host[HOST_NAME_SIZE];
};

struct transfer {
    struct logs *logs;
    struct long_reply reply;
    struct call *call;
    struct range rest;
    char host[HOST_NAME_SIZE]; /* which the first piece came from, or "" */
    struct worker *worker;     /* or NULL */
    LIST_ENTRY(transfer) link;
};

struct logs {
    const struct backend *backend;
    struct worker_pool *pool;
    LIST_HEAD(, transfer) transfers;
    size_t count;
};

/* Runs in a worker. A job that has yet to make its log has an empty one. */
static int read_piece(const void *input, struct text *output, struct error *err)
{
    const struct transfer *transfer = input;
    const struct call *call = transfer->call;
    const char *host = *transfer->host ? transfer->host : option_value(&call->arguments, "host");
    struct session session;
    AUTO_JOB_LOG struct job_log log = NO_JOB_LOG;
    if (backend_connect(transfer->logs->backend, &session, err) < 0 ||
        job_log_open(&session, call->id.text, host, &log, err) < 0)
        return -1;
    struct piece piece = {.size = log.found ? job_log_size(&log, err) : 0};
    if (piece.size < 0)
        return -1;
    piece.is_satisfiable = range_apply(transfer->rest, piece.size, &piece.first, &piece.end);
    STRING_COPY(piece.host, log.host);
    text_add_bytes(output, &piece, sizeof piece);
    size_t length = (size_t)MIN(piece.end - piece.first, PIECE_BYTES);
    return length ? job_log_read(&log, piece.first, length, output, err) : 0;
}

static void transfer_free(struct transfer *transfer)
{
    worker_cancel(transfer->worker);
    call_free(transfer->call);
    LIST_REMOVE(transfer, link);
    transfer->logs->count--;
    free(transfer);
}

static void fail(struct transfer *transfer, int status, const struct error *err)
{
    long_reply_abort(&transfer->reply);
    if (!transfer->reply.has_begun && status)
        reply_error_as(transfer->reply.request, status, err);
    else if (!transfer->reply.has_begun)
        reply_error(transfer->reply.request, err);
    transfer_free(transfer);
}

static void refuse_range(struct transfer *transfer, int64_t size)
{
    struct error err;
    error_set(&err, ERROR_INVALID, "the range is outside the log, which has %" PRId64 " bytes",
              size);
    AUTO_FREE char *whole = xasprintf("bytes */%" PRId64, size);
    if (!transfer->reply.has_begun)
        http_reply_header(transfer->reply.request, "Content-Range", whole);
    fail(transfer, HTTP_RANGE_NOT_SATISFIABLE, &err);
}

static void begin(struct transfer *transfer, const struct piece *piece)
{
    struct evhttp_request *request = transfer->reply.request;
    bool is_partial = transfer->rest.is_partial && piece->size;
    AUTO_FREE char *range = xasprintf("bytes %" PRId64 "-%" PRId64 "/%" PRId64, piece->first,
                                      piece->end - 1, piece->size);
    if (is_partial)
        http_reply_header(request, "Content-Range", range);
    http_reply_header(request, "Accept-Ranges", "bytes");
    http_reply_header(request, "Content-Length", integer_label(piece->end - piece->first).text);
    long_reply_begin(&transfer->reply, is_partial ? HTTP_PARTIAL_CONTENT : HTTP_OK, LOG_TYPE);
    transfer->rest = (struct range){true, piece->first, piece->end - piece->first};
    STRING_COPY(transfer->host, piece->host);
}

static void send_bytes(struct transfer *transfer, struct content *bytes)
{
    struct evbuffer *buffer = evhttp_request_get_output_buffer(transfer->reply.request);
    content_add_to(bytes, 0, buffer);
    if (bytes->length)
        long_reply_send(&transfer->reply, buffer);
    transfer->rest.first += (int64_t)bytes->length;
    transfer->rest.length -= (int64_t)bytes->length;
    if (transfer->rest.length)
        return;
    long_reply_end(&transfer->reply);
    transfer_free(transfer);
}

static void on_read(const struct text *output, const struct error *failure, void *context)
{
    struct transfer *transfer = context;
    transfer->worker = NULL;
    if (failure) {
        fail(transfer, 0, failure);
        return;
    }
    struct piece piece;
    memcpy(&piece, output->data, sizeof piece);
    struct error err;
    AUTO_CONTENT struct content *bytes =
        content_new(output->data + sizeof piece, output->length - sizeof piece, &err);
    if (bytes && !bytes->length && piece.end > piece.first) {
        content_release(TAKE(bytes));
        error_set(&err, ERROR_BUSY, "the log was shortened while it was read; try again");
    }
    if (!piece.is_satisfiable) {
        refuse_range(transfer, piece.size);
    } else if (!bytes) {
        fail(transfer, 0, &err);
    } else {
        if (!transfer->reply.has_begun)
            begin(transfer, &piece);
        send_bytes(transfer, bytes);
    }
}

static void read_next(struct long_reply *reply)
{
    struct transfer *transfer = CONTAINER_OF(reply, struct transfer, reply);
    if (!transfer->worker)
        transfer->worker =
            worker_start(transfer->logs->pool, read_piece, transfer, on_read, transfer);
}

static void on_gone(struct long_reply *reply)
{
    transfer_free(CONTAINER_OF(reply, struct transfer, reply));
}

void logs_serve(struct logs *logs, struct evhttp_request *request, struct call *call)
{
    if (logs->count == TRANSFERS_MOST) {
        call_free(call);
        reply_too_many(request, "logs to send");
        return;
    }
    struct transfer *transfer = xcalloc(1, sizeof *transfer);
    *transfer = (struct transfer){logs,
                                  {request, read_next, .on_gone = on_gone},
                                  call,
                                  .rest = range_parse(http_request_header(request, "Range"))};
    LIST_INSERT_HEAD(&logs->transfers, transfer, link);
    logs->count++;
    long_reply_open(&transfer->reply);
    read_next(&transfer->reply);
}

struct logs *logs_new(const struct backend *backend)
{
    struct logs *logs = xcalloc(1, sizeof *logs);
    *logs = (struct logs){backend, .pool = backend_pool_new(backend, CHILDREN, TIMEOUT_MS)};
    return logs;
}

void logs_free(struct logs *logs)
{
    struct error stopping;
    error_set(&stopping, ERROR_BUSY, "the server is stopping");
    for (struct transfer *transfer = LIST_FIRST(&logs->transfers), *next; transfer;
         transfer = next) {
        next = LIST_NEXT(transfer, link);
        fail(transfer, 0, &stopping);
    }
    worker_pool_free(logs->pool);
    free(logs);
}
