/* svg.h - a figure of two panels of curves, side by side under a title and a key. */
#pragma once
#include "base/text.h"

#define SVG_COLOUR_COUNT 6

struct axis {
    double low, high, step;
};

/* The range widened to round numbers, with about five steps. */
struct axis axis_over(double low, double high);

struct panel {
    const char *caption;
    bool is_right;
    const char *x_label, *y_label;
    struct axis x, y;
};

void svg_begin(struct text *out, const char *title);
void svg_add_key(struct text *out, size_t place, size_t colour, const char *words);
void svg_add_axes(struct text *out, const struct panel *panel);

/* Joins the points (x, ys[x]) for x from `first` to before `count`, leaving out any NAN. */
void svg_add_curve(struct text *out, const struct panel *panel, size_t colour, const double *ys,
                   size_t first, size_t count);
void svg_end(struct text *out);
