/* board.h - the main view: the cards above, and below them the jobs, one of which is chosen. */
#pragma once
#include "base/units.h"
#include "top/feed.h"

/* Zero is the initial state. */
struct board {
    struct label chosen; /* a job's id, so that the selection follows the job as the list changes */
    size_t chosen_place, first_job; /* among all the rows, of which the feed has some */
    size_t first_card;
    size_t place_of_array; /* in the queue, while its members are shown */
    size_t cards_shown, jobs_shown;
};

/* Draws all but the last row of the screen. */
void board_draw(struct board *board, struct feed *feed);

/* Handles the navigation keys. */
void board_press(struct board *board, struct feed *feed, int key);
/* Shows the members of the chosen array, and the whole queue again. */
void board_open_array(struct board *board, struct feed *feed);
void board_close_array(struct board *board, struct feed *feed);

/* NULL if there are no jobs, or the feed has yet to bring the chosen one. */
const json_t *board_chosen_job(struct board *board, const struct feed *feed);
