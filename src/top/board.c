#include "top/board.h"

#include <curses.h>

#include "api/job_text.h"
#include "base/clock.h"
#include "base/output.h"
#include "base/width.h"
#include "top/cards.h"
#include "top/paint.h"

#define DETAIL_ROWS 2
#define ROOMY_ROWS 18

enum { ID, USER, STATE, GPUS, TIME, PEAK, NAME, REASON, JOB_COLUMNS };

static const json_t *jobs_of(const struct feed *feed)
{
    return json_object_get(feed->host, "jobs");
}

/* Whether the last reply is of the list that is wanted now. */
static bool has_wanted_list(const struct feed *feed)
{
    return string_equal(json_get_string(feed->host, "array", ""), feed->array.text);
}

static size_t count_rows(const struct feed *feed)
{
    return (size_t)json_get_integer(feed->host, "total", (int64_t)json_array_size(jobs_of(feed)));
}

static size_t first_fed(const struct feed *feed)
{
    return (size_t)json_get_integer(feed->host, "first", 0);
}

static const json_t *row_at(const struct feed *feed, size_t place)
{
    return has_wanted_list(feed) && place >= first_fed(feed)
               ? json_array_get(jobs_of(feed), place - first_fed(feed))
               : NULL;
}

static const json_t *choose(struct board *board, const struct feed *feed, int64_t place)
{
    if (has_wanted_list(feed))
        board->chosen_place = (size_t)MAX(0, MIN(place, (int64_t)count_rows(feed) - 1));
    const json_t *job = row_at(feed, board->chosen_place);
    STRING_COPY(board->chosen.text, json_get_string(job, "id", ""));
    return job;
}

/* Keeps the rows that are on the screen well inside those that are fed. */
static void ask_for_rows(const struct board *board, struct feed *feed, const char *array,
                         size_t place)
{
    size_t step = FEED_ROWS / 6, margin = (FEED_ROWS - MIN(board->jobs_shown, FEED_ROWS)) / 2;
    feed_want_rows(feed, array, (place - MIN(place, margin) + step / 2) / step * step);
}

void board_open_array(struct board *board, struct feed *feed)
{
    ask_for_rows(board, feed, board->chosen.text, 0);
    *board = (struct board){.first_card = board->first_card, .place_of_array = board->chosen_place};
}

void board_close_array(struct board *board, struct feed *feed)
{
    *board = (struct board){feed->array, board->place_of_array, .first_card = board->first_card};
    ask_for_rows(board, feed, "", board->chosen_place);
}

const json_t *board_chosen_job(struct board *board, const struct feed *feed)
{
    const json_t *jobs = jobs_of(feed);
    size_t place = board->chosen_place;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (string_equal(json_get_string(json_array_get(jobs, i), "id", ""), board->chosen.text))
            place = first_fed(feed) + i;
    }
    return has_wanted_list(feed) ? choose(board, feed, (int64_t)place) : NULL;
}

void board_press(struct board *board, struct feed *feed, int key)
{
    board_chosen_job(board, feed);
    int64_t place = (int64_t)board->chosen_place, page = (int64_t)MAX(board->jobs_shown, 1);
    if (key == KEY_UP || key == 'k')
        place--;
    else if (key == KEY_DOWN || key == 'j')
        place++;
    else if (key == KEY_PPAGE || key == KEY_NPAGE)
        place += key == KEY_NPAGE ? page : -page;
    else if (key == KEY_HOME || key == KEY_END)
        place = key == KEY_END ? INT32_MAX : 0;
    else if (key == KEY_LEFT)
        board->first_card -= MIN(board->first_card, board->cards_shown);
    else if (key == KEY_RIGHT)
        board->first_card += board->cards_shown;
    choose(board, feed, place);
}

static void add_job_cells(const json_t *job, struct strings *cells)
{
    /* A row that the feed has yet to bring. */
    for (size_t i = 0; !job && i < JOB_COLUMNS; i++)
        strings_add(cells, "");
    if (!job)
        return;
    int64_t since_ms =
        time_of(job, json_get_string(job, "started_at", NULL) ? "started_at" : "submitted_at");
    int64_t until_ms =
        json_get_string(job, "ended_at", NULL) ? time_of(job, "ended_at") : clock_wall_ms();
    int64_t peak_mib = json_get_integer(job, "peak_memory_mib", UNKNOWN);
    AUTO_TEXT struct text detail = {0};
    job_add_detail(job, &detail);
    strings_add(cells, cell_of(job, "id").text);
    strings_add(cells, cell_of(job, "user").text);
    strings_add(cells, cell_of(job, "state").text);
    strings_add(cells, cell_of(job, "gpu_count").text);
    strings_add(cells, age_label(MAX(until_ms - since_ms, 0) / 1000).text);
    strings_addf(cells, peak_mib == UNKNOWN ? "-" : "%sG", gib_label(peak_mib).text);
    strings_add(cells, cell_of(job, "name").text);
    strings_add(cells, text_get(&detail));
}

static enum ink state_ink(const char *state)
{
    return string_equal(state, "running")  ? INK_GOOD
           : string_equal(state, "queued") ? INK_PLAIN
                                           : INK_WARNING;
}

static void fit_columns(const struct strings *cells, int widths[JOB_COLUMNS])
{
    for (size_t i = 0; i < cells->count; i++) {
        AUTO_TEXT struct text shown = {0};
        text_add_printable(&shown, cells->items[i]);
        widths[i % JOB_COLUMNS] = MAX(widths[i % JOB_COLUMNS], (int)string_width(text_get(&shown)));
    }
    widths[USER] = COLS < 60 ? 0 : MIN(widths[USER], COLS / 8);
    widths[GPUS] = MIN(widths[GPUS], COLS / 8);
    widths[TIME] =
        MAX(widths[TIME], (int)strlen("59m59s")); /* so that nothing shifts each second */
    widths[PEAK] = COLS < 60 ? 0 : widths[PEAK];
    widths[NAME] = MIN(widths[NAME], COLS / 6);
    widths[REASON] = REST_OF_LINE;
}

static void draw_jobs(struct board *board, struct feed *feed, int row, int rows)
{
    size_t count = count_rows(feed);
    size_t shown = board->jobs_shown = MIN(count, (size_t)MIN(MAX(rows - 1, 0), FEED_ROWS * 2 / 3));
    if (!shown)
        return;
    board->first_job = MIN(MIN(board->first_job, board->chosen_place), count - shown);
    if (board->chosen_place >= board->first_job + shown)
        board->first_job = board->chosen_place + 1 - shown;

    ask_for_rows(board, feed, feed->array.text, board->first_job);
    AUTO_STRINGS struct strings cells = {0};
    strings_split(&cells, "ID,USER,STATE,#GPU,TIME,PEAK,NAME,DETAIL", ',');
    for (size_t i = 0; i < shown; i++)
        add_job_cells(row_at(feed, board->first_job + i), &cells);
    int widths[JOB_COLUMNS] = {0};
    fit_columns(&cells, widths);
    for (size_t line = 0; line <= shown; line++) {
        bool chosen = line && board->first_job + line - 1 == board->chosen_place;
        enum ink ink = chosen ? INK_CHOSEN : line ? INK_PLAIN : INK_BOLD;
        struct pen pen = {row + (int)line, 0};
        bool more_above = line == 1 && board->first_job;
        bool more_below = line == shown && board->first_job + shown < count;
        pen_print(&pen, 1, ink, chosen ? ">" : more_above ? "^" : more_below ? "v" : "");
        for (size_t i = 0; i < JOB_COLUMNS; i++) {
            const char *cell = cells.items[line * JOB_COLUMNS + i];
            if (widths[i])
                pen_print(&pen, widths[i], i == STATE && ink == INK_PLAIN ? state_ink(cell) : ink,
                          "%s", cell);
        }
    }
}

/* Shows the chosen job's reason or name in full, since the list cuts them. */
static void draw_detail(const json_t *job, int row)
{
    AUTO_TEXT struct text detail = {0}, shown = {0};
    AUTO_TEXT struct text more = {0};
    job_add_detail(job, &more);
    text_addf(&detail, "Job %s: ", cell_of(job, "id").text);
    if (!json_get_string(job, "reason", NULL) && !json_get_string(job, "member_reason", NULL))
        text_addf(&detail, "%s (%s)%s", cell_of(job, "name").text, cell_of(job, "request").text,
                  more.length ? "; " : "");
    text_add(&detail, text_get(&more));
    text_add_printable(&shown, text_get(&detail));
    size_t length = string_break(text_get(&shown), (size_t)COLS);
    const char *rest = text_get(&shown) + length;
    pen_print(&(struct pen){row, 0}, COLS, INK_PLAIN, "%.*s", (int)length, text_get(&shown));
    pen_print(&(struct pen){row + 1, 0}, COLS, INK_PLAIN, "%s", rest + (*rest == ' '));
}

static void draw_title(const struct board *board, const json_t *host)
{
    size_t count = json_array_size(json_object_get(host, "gpus"));
    AUTO_TEXT struct text title = {0};
    text_addf(&title, "%s: %zu %sGPU%s, %s running, %s waiting", cell_of(host, "host").text, count,
              json_get_bool(host, "simulated") ? "simulated " : "", plural((int64_t)count),
              cell_of(host, "running").text, cell_of(host, "waiting").text);
    if (board->cards_shown < count)
        text_addf(&title, "; Left and Right show %zu more", count - board->cards_shown);
    pen_print(&(struct pen){0, 0}, REST_OF_LINE, INK_BOLD, "%s", text_get(&title));
}

void board_draw(struct board *board, struct feed *feed)
{
    /* The array has ended, and the daemon has given the queue in its place. */
    if (*feed->array.text && !feed->is_stale && !feed->asking && !has_wanted_list(feed))
        board_close_array(board, feed);
    const json_t *chosen = board_chosen_job(board, feed);
    bool has_rows = count_rows(feed) > 0;
    size_t card_count = json_array_size(json_object_get(feed->host, "gpus"));
    int gap = LINES >= ROOMY_ROWS, row = 1 + gap, end = LINES - 1;
    end -= gap && has_rows ? DETAIL_ROWS : 0;

    /* The cards get the rows that the jobs do not need, and at least half. */
    int job_rows = (int)json_array_size(jobs_of(feed)) + 2 + DETAIL_ROWS;
    int card_rows = MAX((end - row) / 2 - 1, end - row - 1 - job_rows);
    board->cards_shown = MIN(card_count, (size_t)MAX(card_rows, 1));
    board->first_card = MIN(board->first_card, card_count - board->cards_shown);
    draw_title(board, feed->host);
    if (card_count) {
        cards_draw(feed, row, board->first_card, board->cards_shown);
        row += 1 + (int)board->cards_shown;
    }
    row += cards_draw_remarks(feed->host, row, MAX((end - row) / 3, end - row - job_rows)) + gap;
    if (has_rows && has_wanted_list(feed))
        draw_jobs(board, feed, row, end - row);
    else if (!has_rows)
        pen_print(&(struct pen){row, 0}, REST_OF_LINE, INK_FAINT, "No jobs.");
    if (gap && chosen)
        draw_detail(chosen, end);
}
