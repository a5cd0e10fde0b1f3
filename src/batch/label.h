/* label.h - output of several tasks that shares one stream. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Writes whole lines where possible, in writes that a pipe takes atomically, so that other tasks'
 * lines do not land inside ours. False if nobody reads. */
bool batch_write_lines(int fd, const char *bytes, size_t length);

/* Forks, and returns in the child. The parent puts `label` before each line that the child writes,
 * passes on the signals that its own parent sends, and ends as the child does. */
void batch_label_output(const char *label);
