#include <math.h>

#include "replay/report.h"

#define WIDTH 920
#define HEIGHT 440
#define PANEL_WIDTH 370
#define PANEL_HEIGHT 280
#define PANEL_TOP 100

/* Okabe and Ito's colours, which colour-blind readers can tell apart. */
static const char *const colours[CONTENDER_COUNT] = {"#0072b2", "#009e73", "#cc79a7",
                                                     "#777777", "#e69f00", "#d55e00"};

struct axis {
    double low, high, step;
};

struct panel {
    const char *caption;
    int left;
    struct axis x, y;
};

/* The range widened to round numbers, with about five steps. */
static struct axis axis_over(double low, double high)
{
    double least_step = MAX(high - low, 1) / 7, step = pow(10, floor(log10(least_step)));
    step *= least_step <= step ? 1 : least_step <= 2 * step ? 2 : least_step <= 5 * step ? 5 : 10;
    low = floor(low / step) * step;
    return (struct axis){low, MAX(ceil(high / step) * step, low + step), step};
}

static double x_of(const struct panel *panel, double value)
{
    return panel->left + PANEL_WIDTH * (value - panel->x.low) / (panel->x.high - panel->x.low);
}

static double y_of(const struct panel *panel, double value)
{
    return PANEL_TOP + PANEL_HEIGHT * (panel->y.high - value) / (panel->y.high - panel->y.low);
}

static void add_label(struct text *out, double x, double y, const char *style, const char *words)
{
    text_addf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, style);
    text_add_xml(out, words);
    text_add(out, "</text>\n");
}

static void add_axes(struct text *out, const struct panel *panel)
{
    const char *centred = "text-anchor=\"middle\"";
    const int bottom = PANEL_TOP + PANEL_HEIGHT;
    for (int i = 0; panel->x.low + (i - 0.5) * panel->x.step < panel->x.high; i++) {
        double value = panel->x.low + i * panel->x.step, x = x_of(panel, value);
        text_addf(out, "<path d=\"M%.1f %dV%d\" stroke=\"#ddd\"/>\n", x, PANEL_TOP, bottom);
        add_label(out, x, bottom + 18, centred, milli_label(llround(value * 1000)).text);
    }
    for (int i = 0; panel->y.low + (i - 0.5) * panel->y.step < panel->y.high; i++) {
        double value = panel->y.low + i * panel->y.step, y = y_of(panel, value);
        text_addf(out, "<path d=\"M%d %.1fh%d\" stroke=\"#ddd\"/>\n", panel->left, y, PANEL_WIDTH);
        add_label(out, panel->left - 8, y + 4, "text-anchor=\"end\"",
                  milli_label(llround(value * 1000)).text);
    }
    double middle = panel->left + PANEL_WIDTH / 2.0;
    add_label(out, middle, PANEL_TOP - 12, centred, panel->caption);
    add_label(out, middle, bottom + 42, centred, "Arrived load (% of GPUs)");
    add_label(out, -(PANEL_TOP + PANEL_HEIGHT / 2.0), panel->left - 44,
              "text-anchor=\"middle\" transform=\"rotate(-90)\"", "Allocated (% of GPUs)");
}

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
    panel.x = axis_over((double)from_percent, (double)trials->curve_count - 1);
    panel.y = axis_over(from_percent ? MIN(low, high) : 0, high);
    add_axes(out, &panel);
    for (const struct trial *trial = trials + count; trial-- > trials;) {
        text_addf(out, "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" points=\"",
                  colours[trial->contender]);
        for (size_t i = from_percent; i < trial->curve_count; i++) {
            if (!isnan(trial->curve[i]))
                text_addf(out, "%.1f,%.1f ", x_of(&panel, (double)i),
                          y_of(&panel, trial->curve[i]));
        }
        text_add(out, "\"/>\n");
    }
}

void report_plot(const char *title, const struct trial *trials, size_t count, struct text *out)
{
    text_addf(out,
              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 "
              "%d %d\" font-family=\"sans-serif\" font-size=\"13\">\n"
              "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
              WIDTH, HEIGHT, WIDTH, HEIGHT);
    add_label(out, 70, 28, "font-size=\"16\" font-weight=\"bold\"", title);
    for (size_t i = 0; i < count; i++) {
        AUTO_TEXT struct text entry = {0};
        int left = 70 + 140 * (int)i;
        text_addf(&entry, "%s %.2f%%", contender_names[trials[i].contender],
                  trials[i].allocated_percent);
        text_addf(out, "<path d=\"M%d 52h18\" stroke=\"%s\" stroke-width=\"3\"/>\n", left,
                  colours[trials[i].contender]);
        add_label(out, left + 23, 56, "", text_get(&entry));
    }
    /* Policies differ by a point or two, and only once the cluster is nearly full. */
    size_t close_up_percent = (trials->curve_count - 1) * 7 / 10 / 10 * 10;
    add_panel(out, (struct panel){.caption = "The whole replay", .left = 70}, 0, trials, count);
    add_panel(out, (struct panel){.caption = "Close up", .left = 525}, close_up_percent, trials,
              count);
    text_add(out, "</svg>\n");
}
