/* cards.h - the upper part of the screen: a line for each card, and what needs attention. */
#pragma once
#include "top/feed.h"

/* Draws a heading at `row`, and `count` cards from `first` below it. */
void cards_draw(struct feed *feed, int row, size_t first, size_t count);

/* Draws the daemon's notices, unhealthy cards, drift and foreign processes in at most `most` rows.
 * Returns the number of rows used. */
int cards_draw_remarks(const json_t *host, int row, int most);
