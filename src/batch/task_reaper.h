/* task_reaper.h - the parent of one task of a step. It lasts as long as any process that the task
 * started, so that the step's cards are not given to another while one may still use them. */
#pragma once

/* Forks, and returns in the child. The parent passes on the signals that its own parent sends, ends
 * what the child leaves running, and then ends as the child did. It puts `label`, unless that is
 * NULL, before each line of output, and keeps `lock` open, unless that is 0. */
void batch_task_reaper(const char *label, int lock);
