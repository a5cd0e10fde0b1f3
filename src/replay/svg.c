#include "replay/svg.h"

#include <math.h>

#include "base/units.h"

#define WIDTH 920
#define HEIGHT 440
#define PANEL_WIDTH 370
#define PANEL_HEIGHT 280
#define PANEL_TOP 100

/* Okabe and Ito's colours, which colour-blind readers can tell apart. */
static const char *const colours[SVG_COLOUR_COUNT] = {"#0072b2", "#009e73", "#cc79a7",
                                                      "#777777", "#e69f00", "#d55e00"};

struct axis axis_over(double low, double high)
{
    double least_step = MAX(high - low, 1) / 7, step = pow(10, floor(log10(least_step)));
    step *= least_step <= step ? 1 : least_step <= 2 * step ? 2 : least_step <= 5 * step ? 5 : 10;
    low = floor(low / step) * step;
    return (struct axis){low, MAX(ceil(high / step) * step, low + step), step};
}

static int left_of(const struct panel *panel)
{
    return panel->is_right ? 525 : 70;
}

static double x_of(const struct panel *panel, double value)
{
    return left_of(panel) + PANEL_WIDTH * (value - panel->x.low) / (panel->x.high - panel->x.low);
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

void svg_add_axes(struct text *out, const struct panel *panel)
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
        text_addf(out, "<path d=\"M%d %.1fh%d\" stroke=\"#ddd\"/>\n", left_of(panel), y,
                  PANEL_WIDTH);
        add_label(out, left_of(panel) - 8, y + 4, "text-anchor=\"end\"",
                  milli_label(llround(value * 1000)).text);
    }
    double middle = left_of(panel) + PANEL_WIDTH / 2.0;
    add_label(out, middle, PANEL_TOP - 12, centred, panel->caption);
    add_label(out, middle, bottom + 42, centred, panel->x_label);
    add_label(out, -(PANEL_TOP + PANEL_HEIGHT / 2.0), left_of(panel) - 44,
              "text-anchor=\"middle\" transform=\"rotate(-90)\"", panel->y_label);
}

void svg_begin(struct text *out, const char *title)
{
    text_addf(out,
              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 "
              "%d %d\" font-family=\"sans-serif\" font-size=\"13\">\n"
              "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
              WIDTH, HEIGHT, WIDTH, HEIGHT);
    add_label(out, 70, 28, "font-size=\"16\" font-weight=\"bold\"", title);
}

void svg_add_key(struct text *out, size_t place, size_t colour, const char *words)
{
    int left = 70 + 140 * (int)place;
    text_addf(out, "<path d=\"M%d 52h18\" stroke=\"%s\" stroke-width=\"3\"/>\n", left,
              colours[colour]);
    add_label(out, left + 23, 56, "", words);
}

void svg_add_curve(struct text *out, const struct panel *panel, size_t colour, const double *ys,
                   size_t first, size_t count)
{
    text_addf(out, "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" points=\"",
              colours[colour]);
    for (size_t i = first; i < count; i++) {
        if (!isnan(ys[i]))
            text_addf(out, "%.1f,%.1f ", x_of(panel, (double)i), y_of(panel, ys[i]));
    }
    text_add(out, "\"/>\n");
}

void svg_end(struct text *out)
{
    text_add(out, "</svg>\n");
}
