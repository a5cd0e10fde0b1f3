/* label.h - output of several tasks that shares one stream. */
#pragma once
#include "base/text.h"

/* Writes whole lines where possible, in writes that a pipe takes atomically, so that other tasks'
 * lines do not land inside ours. False if nobody reads. */
bool batch_write_lines(int fd, const char *bytes, size_t length);

/* A stream whose lines each get `label` before them. `source` is -1 once it has ended. */
struct batch_labelled {
    const char *label;
    int source, target;
    struct text line; /* that has yet to end */
};

/* Reads once, and returns how many bytes it read. */
size_t batch_label_copy(struct batch_labelled *stream);

/* Copies what is left, and ends the last line. */
void batch_label_finish(struct batch_labelled *stream);
