#include "cli/log_copy.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"

/* Of a log that was shortened under us, so much of the end is shown again. */
#define REPEATED_BYTES (16 << 10)

/* Parts of a log, the last first. */
struct spans {
    struct span {
        int64_t start, end;
    } * items;
    size_t count;
};

static void spans_clear(struct spans *spans)
{
    free(spans->items);
}

static void keep_byte(struct spans *spans, int64_t offset)
{
    if (spans->count && spans->items[spans->count - 1].start == offset + 1)
        spans->items[spans->count - 1].start = offset;
    else
        *ARRAY_PUSH(spans->items, spans->count) = (struct span){offset, offset + 1};
}

/* Reads backwards from `size`. */
static int find_tail(struct job_log *log, int64_t size, int64_t lines, struct spans *spans,
                     struct error *err)
{
    bool has_text = false, is_overdrawn = false;
    for (int64_t start = size; start > 0 && lines > 0;) {
        size_t length = (size_t)MIN(start, JOB_LOG_CHUNK_BYTES);
        start -= (int64_t)length;
        AUTO_TEXT struct text chunk = {0};
        if (job_log_read(log, start, length, &chunk, err) < 0)
            return -1;
        for (length = chunk.length; length-- > 0;) {
            char c = chunk.data[length];
            int64_t offset = start + (int64_t)length;
            /* Even a newline in the last byte belongs to the last line. */
            if (c == '\n' && offset < size - 1 && --lines == 0)
                return 0;
            is_overdrawn = c != '\n' && (is_overdrawn || (c == '\r' && has_text));
            has_text = c != '\n' && (has_text || c != '\r');
            if (!is_overdrawn)
                keep_byte(spans, offset);
        }
    }
    return 0;
}

/* Stops early at the end of the log. */
static int copy_until(struct job_log *log, struct log_cursor *cursor, int64_t end,
                      struct error *err)
{
    while (cursor->offset < end) {
        AUTO_TEXT struct text chunk = {0};
        if (job_log_read(log, cursor->offset,
                         (size_t)MIN(end - cursor->offset, JOB_LOG_CHUNK_BYTES), &chunk, err) < 0 ||
            fd_write_all(STDOUT_FILENO, chunk.data, chunk.length, err) < 0)
            return -1;
        if (!chunk.length)
            break;
        cursor->offset += (int64_t)chunk.length;
        cursor->ends_mid_line = chunk.data[chunk.length - 1] != '\n';
    }
    return 0;
}

static int copy_tail(struct job_log *log, struct log_cursor *cursor, int64_t size,
                     struct error *err)
{
    AUTO(spans_clear) struct spans spans = {0};
    if (find_tail(log, size, cursor->tail_lines, &spans, err) < 0)
        return -1;
    for (size_t i = spans.count; i-- > 0;) {
        cursor->offset = spans.items[i].start;
        if (copy_until(log, cursor, spans.items[i].end, err) < 0)
            return -1;
    }
    cursor->offset = size;
    cursor->tail_lines = UNKNOWN;
    return 0;
}

int log_copy(struct job_log *log, struct log_cursor *cursor, struct error *err)
{
    int64_t size = job_log_size(log, err);
    if (size < 0 || (cursor->tail_lines != UNKNOWN && copy_tail(log, cursor, size, err) < 0))
        return -1;
    if (size < cursor->offset) {
        log_notice("the log has been shortened, so some lines may be missed or repeated");
        cursor->offset = MAX(size - REPEATED_BYTES, 0);
    }
    return copy_until(log, cursor, size, err);
}
