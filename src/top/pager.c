#include "top/pager.h"

#include <curses.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "top/paint.h"

#define TAIL_BYTES (256 << 10)

void pager_close(struct pager *pager)
{
    job_log_close(&pager->log);
    strings_clear(&pager->lines);
    pager->lines_back = 0;
}

/* A progress bar redraws itself after each carriage return, so only its last state is kept. Colours
 * are dropped, and other control codes are escaped. */
static void add_log_line(struct strings *lines, const char *line)
{
    AUTO_TEXT struct text kept = {0}, shown = {0};
    for (const char *c = line; *c; c++) {
        size_t code = string_starts(c, "\033[") ? 2 + strspn(c + 2, "0123456789;") : 0;
        if (code && (c[code] == 'm' || c[code] == 'K'))
            c += code;
        else if (*c == '\r' && c[1] && c[1] != '\r')
            text_clear(&kept);
        else if (*c == '\t')
            text_add(&kept, "    ");
        else if (*c != '\r')
            text_add_bytes(&kept, c, 1);
    }
    text_add_printable(&shown, text_get(&kept));
    paint_wrap(text_get(&shown), COLS, lines);
}

static void read_tail(struct pager *pager)
{
    AUTO_TEXT struct text tail = {0};
    struct error err;
    int64_t size = job_log_size(&pager->log, &err);
    if (size < 0 ||
        job_log_read(&pager->log, MAX(size - TAIL_BYTES, 0), TAIL_BYTES, &tail, &err) < 0)
        text_add(&tail, err.text);
    strings_clear(&pager->lines);
    for (size_t i = 0; i < tail.length; i++)
        tail.data[i] = (char)(tail.data[i] ? tail.data[i] : ' ');
    for (char *rest = tail.data; rest && *rest;)
        add_log_line(&pager->lines, strsep(&rest, "\n"));
}

static size_t page_rows(void)
{
    return (size_t)MAX(LINES - 2, 1);
}

void pager_draw(struct pager *pager)
{
    if (!pager->lines_back)
        read_tail(pager);
    size_t shown = MIN(pager->lines.count, page_rows());
    pager->lines_back = MIN(pager->lines_back, pager->lines.count - shown);
    size_t first = pager->lines.count - shown - pager->lines_back;
    pen_print(&(struct pen){0, 0}, REST_OF_LINE, INK_CHOSEN, "The log of job %s%s", pager->id.text,
              pager->lines_back ? " (paused; End follows it again)" : "");
    for (size_t i = 0; i < shown; i++)
        pen_print(&(struct pen){1 + (int)i, 0}, COLS, INK_PLAIN, "%s",
                  pager->lines.items[first + i]);
}

void pager_press(struct pager *pager, int key)
{
    size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? page_rows()
                  : key == KEY_HOME || key == KEY_END  ? MAX(pager->lines.count, pager->lines_back)
                                                       : 1;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
        pager->lines_back += step;
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
        pager->lines_back -= MIN(pager->lines_back, step);
}
