/* paint.h - drawing on the screen. Text is escaped and cut to fit, and is plain on a terminal
 * without UTF-8 or colour. */
#pragma once
#include "base/strings.h"
#include "base/text.h"
#include "base/units.h"

enum ink { INK_PLAIN, INK_FAINT, INK_BOLD, INK_CHOSEN, INK_GOOD, INK_WARNING, INK_BAD, INK_ACCENT };

/* Takes over the terminal. */
MUST_USE int screen_open(struct error *err);
void screen_close(void);

/* A position on the screen. Each call below draws `width` columns there, then advances the pen past
 * them and one space. */
struct pen {
    int row, column;
};

#define REST_OF_LINE 10000

void pen_print(struct pen *pen, int width, enum ink ink, const char *format, ...) PRINTF(4, 5);

/* `percent` may be UNKNOWN, and so may each of `percents`. */
void pen_bar(struct pen *pen, int width, enum ink ink, int64_t percent);
void pen_graph(struct pen *pen, int width, const int8_t *percents);

/* Breaks printable `text` into lines of at most `width` columns, at spaces where it can. */
void paint_wrap(const char *text, int width, struct strings *lines);

/* Gibibytes, as 7.5 or 141. "?" for UNKNOWN. */
struct label gib_label(int64_t mib);
