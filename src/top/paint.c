#include "top/paint.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>

#include "base/alloc.h"
#include "base/table.h"
#include "base/width.h"

#define EIGHTHS 8
#define ESCAPE_WAIT_MS 50

static SCREEN *screen;
static bool has_utf8, has_colour;

int screen_open(struct error *err)
{
    setlocale(LC_CTYPE, "");
    has_utf8 = string_equal(nl_langinfo(CODESET), "UTF-8");
    screen = newterm(NULL, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        screen_close();
        return error_set(err, ERROR_INVALID, "cannot draw on a terminal with TERM=%.40s",
                         getenv("TERM") ? getenv("TERM") : "");
    }
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    has_colour =
        terminal_takes_style() && has_colors() && start_color() == OK && use_default_colors() == OK;
    static const short colours[] = {COLOR_GREEN, COLOR_YELLOW, COLOR_RED, COLOR_CYAN};
    for (size_t i = 0; has_colour && i < ARRAY_LEN(colours); i++)
        init_pair((short)(INK_GOOD + i), colours[i], -1);
    return 0;
}

void screen_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(TAKE(screen));
}

static void take_ink(enum ink ink)
{
    static const attr_t attributes[] = {[INK_FAINT] = A_DIM,
                                        [INK_BOLD] = A_BOLD,
                                        [INK_CHOSEN] = A_REVERSE,
                                        [INK_ACCENT] = A_NORMAL};
    attr_set(attributes[ink], (short)(has_colour && ink >= INK_GOOD ? ink : 0), NULL);
}

static void add_ascii(struct text *text, const char *string)
{
    for (; *string; string++) {
        if (((unsigned char)*string & 0xc0) != 0x80)
            text_add_bytes(text, (unsigned char)*string < 0x80 ? string : "?", 1);
    }
}

/* Draws without a gap after it. */
static void put(struct pen *pen, int width, enum ink ink, const char *printable)
{
    int room = MIN(width, COLS - pen->column);
    if (room > 0 && pen->row >= 0 && pen->row < LINES) {
        AUTO_TEXT struct text ascii = {0}, cut = {0};
        if (!has_utf8)
            add_ascii(&ascii, printable);
        text_add_cut(&cut, has_utf8 ? printable : text_get(&ascii), (size_t)room);
        text_addf(&cut, "%*s", room - (int)string_width(text_get(&cut)), "");
        take_ink(ink);
        mvaddstr(pen->row, pen->column, text_get(&cut));
    }
    pen->column += MAX(width, 0);
}

void pen_print(struct pen *pen, int width, enum ink ink, const char *format, ...)
{
    AUTO_TEXT struct text safe = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv_printable(&safe, format, arguments);
    va_end(arguments);
    put(pen, width, ink, text_get(&safe));
    put(pen, 1, ink, "");
}

/* Rounds up, so that any value above zero shows. */
static int steps_of(int64_t percent, int steps)
{
    return (int)((MIN(percent, 100) * steps + 99) / 100);
}

void pen_bar(struct pen *pen, int width, enum ink ink, int64_t percent)
{
    int filled = percent == UNKNOWN ? 0 : steps_of(percent, width);
    for (int i = 0; i < width; i++) {
        if (i < filled)
            put(pen, 1, ink, has_utf8 ? "■" : "#");
        else
            put(pen, 1, INK_FAINT, percent == UNKNOWN ? "" : has_utf8 ? "·" : ".");
    }
    pen->column++;
}

void pen_graph(struct pen *pen, int width, const int8_t *percents)
{
    static const char *const blocks[EIGHTHS + 1] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[EIGHTHS + 1] = {"_", ".", ".", "-", "-", "=", "=", "#", "#"};
    for (int i = 0; i < width; i++) {
        const char *mark = (has_utf8 ? blocks : plain)[steps_of(MAX(percents[i], 0), EIGHTHS)];
        put(pen, 1, percents[i] > 0 ? INK_ACCENT : INK_FAINT, percents[i] == UNKNOWN ? "" : mark);
    }
    pen->column++;
}

void paint_wrap(const char *text, int width, struct strings *lines)
{
    do {
        size_t length = string_break(text, (size_t)MAX(width, 2));
        strings_addf(lines, "%.*s", (int)length, text);
        text += length + (text[length] == ' ');
    } while (*text);
}

struct label gib_label(int64_t mib)
{
    struct label label = {"?"};
    double gib = (double)mib / 1024;
    if (mib != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%.*f", gib < 9.95 ? 1 : 0, gib);
    return label;
}
