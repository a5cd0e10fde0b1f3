/* board.h - the main view: the cards above, and below them the jobs, one of which is chosen. */
#pragma once
#include "base/units.h"
#include "top/feed.h"

/* Zero is one at its beginning. */
struct board {
    struct label chosen; /* a job's id, so that the choice stays with it as others come and go */
    size_t chosen_place, first_job, first_card;
    size_t cards_shown, jobs_shown;
};

/* All but the last row of the screen. */
void board_draw(struct board *board, struct feed *feed);

/* Acts on the keys that move about. */
void board_press(struct board *board, const struct feed *feed, int key);

/* NULL if there are no jobs. */
const json_t *board_chosen_job(struct board *board, const struct feed *feed);
