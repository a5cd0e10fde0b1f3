/* line.h - the daemon's end of its link: `gpulot-cluster --link`, which is started again whenever
 * it fails or falls silent.
 *
 * A frame to the link is {"to": HOST} with a sealed letter attached, or is empty to show that the
 * daemon lives. One from it has a sealed
 * letter attached, or says why it is about to exit as {"failure"}, or is empty to show that it
 * lives. The link writes one letter of its own, `linked`, with the "epoch", the "leader" and our
 * "address". */
#pragma once
#include "daemon/daemon.h"
#include "daemon/letter.h"

/* Each is given `d` as its context. The first may take over the letter. */
struct line *line_new(struct daemon *d, void (*on_letter)(struct message *letter, void *context),
                      void (*on_loss)(const char *reason, void *context));
void line_free(struct line *line);

/* It leaves at the next line_flush. */
void line_send(struct line *line, const char *host, const json_t *letter,
               const struct text *attachment);
void line_flush(struct line *line);
void line_tick(struct line *line);
