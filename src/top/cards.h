/* cards.h - the upper part of the screen: a line for each card, and what needs attention. */
#pragma once
#include "top/feed.h"

/* Draws a heading at `row`, and `count` cards from `first` below it. */
void cards_draw(struct feed *feed, int row, size_t first, size_t count);

/* Draws in at most `most` rows the daemon's notices, sick cards, drift and outsiders. Returns how
 * many rows it took. */
int cards_draw_remarks(const json_t *host, int row, int most);
