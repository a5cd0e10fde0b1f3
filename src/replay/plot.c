#include <math.h>

#include "replay/report.h"
#include "replay/svg.h"

_Static_assert(CONTENDER_COUNT <= SVG_COLOUR_COUNT, "each contender has a colour");

/* Draws the curves, starting where the arrived load is `from_percent`. */
static void add_panel(struct text *out, struct panel panel, size_t from_percent,
                      const struct trial *trials, size_t count)
{
    double low = INFINITY, high = 0;
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        for (size_t i = from_percent; i < trial->curve_count; i++) {
            low = fmin(low, trial->curve[i]);
            high = fmax(high, trial->curve[i]);
        }
    }
    panel.x_label = "Arrived load (% of GPUs)";
    panel.y_label = "Allocated (% of GPUs)";
    panel.x = axis_over((double)from_percent, (double)trials->curve_count - 1);
    panel.y = axis_over(from_percent ? MIN(low, high) : 0, high);
    svg_add_axes(out, &panel);
    for (const struct trial *trial = trials + count; trial-- > trials;)
        svg_add_curve(out, &panel, trial->contender, trial->curve, from_percent,
                      trial->curve_count);
}

void report_plot(const char *title, const struct trial *trials, size_t count, struct text *out)
{
    svg_begin(out, title);
    for (size_t i = 0; i < count; i++) {
        AUTO_TEXT struct text entry = {0};
        text_addf(&entry, "%s %.2f%%", contender_names[trials[i].contender],
                  trials[i].allocated_percent);
        svg_add_key(out, i, trials[i].contender, text_get(&entry));
    }
    /* Policies differ by a point or two, and only once the cluster is nearly full. */
    size_t close_up_percent = (trials->curve_count - 1) * 7 / 10 / 10 * 10;
    add_panel(out, (struct panel){.caption = "The whole replay"}, 0, trials, count);
    add_panel(out, (struct panel){"Close up", .is_right = true}, close_up_percent, trials, count);
    svg_end(out);
}
