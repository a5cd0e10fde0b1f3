/* gpulot-top - watches the cards and the queue. `gpulot top` executes it. */
#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "api/job_log.h"
#include "api/job_text.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "base/program.h"
#include "top/board.h"
#include "top/pager.h"
#include "top/paint.h"

#define ESCAPE 27

static const struct program program = {
    .name = "gpulot top",
    .synopsis = "",
    .summary = "watch the cards and the queue; read logs and cancel jobs",
    .details = "Keys:\n"
               "  Up, Down, j, k   choose a job; also PgUp, PgDn, Home and End\n"
               "  Left, Right      more cards, where they do not all fit\n"
               "  Enter, l         follow the chosen job's log, or list an array's members\n"
               "  c, then y        cancel it\n"
               "  q                leave the log or the array, or quit\n",
    .examples = "  gpulot top\n"
                "  ssh -t gpubox gpulot top\n",
};

struct top {
    struct session *session; /* for the requests that keys make */
    struct feed *feed;
    struct board board;
    struct pager pager;
    struct label doomed; /* the job whose cancellation awaits a y or n, or "" */
    struct text message; /* on the last row until the next key */
    bool quitting;
};

static void open_log(struct top *top, const char *id)
{
    struct error err;
    struct job_log *log = &top->pager.log;
    if (job_log_open(top->session, id, NULL, log, &err) < 0)
        text_add(&top->message, err.text);
    else if (!log->found)
        text_addf(&top->message, "job %s %s", id, log->waiting ? "has not started" : "has no log");
    if (!log->found)
        job_log_close(log);
    STRING_COPY(top->pager.id.text, id);
}

static void cancel(struct top *top, const char *id)
{
    struct error err;
    AUTO_JSON json_t *reply =
        session_ask(top->session, json_pack("{ss ss}", "op", "cancel", "id", id), &err);
    if (reply)
        text_addf(&top->message, "job %s is cancelled", id);
    else
        text_add(&top->message, err.text);
    top->feed->asked_ms = 0;
}

static void press(struct top *top, int key)
{
    struct label doomed = top->doomed;
    top->doomed = (struct label){""};
    text_clear(&top->message);
    /* With no daemon to answer, a request would freeze the screen. */
    const json_t *job = top->feed->problem ? NULL : board_chosen_job(&top->board, top->feed);
    if (*doomed.text) {
        if ((key == 'y' || key == 'Y') && !top->feed->problem)
            cancel(top, doomed.text);
    } else if (top->pager.log.found) {
        if (key == 'q' || key == ESCAPE)
            pager_close(&top->pager);
        else
            pager_press(&top->pager, key);
    } else if (*top->feed->array.text && (key == 'q' || key == ESCAPE)) {
        board_close_array(&top->board, top->feed);
    } else if (key == 'q') {
        top->quitting = true;
    } else if (job && (key == 'l' || key == '\n' || key == KEY_ENTER)) {
        if (job_is_array(job))
            board_open_array(&top->board, top->feed);
        else
            open_log(top, top->board.chosen.text);
    } else if (job && key == 'c') {
        top->doomed = top->board.chosen;
        text_addf(&top->message, "Cancel job %s (%.24s)? y/n", top->doomed.text,
                  cell_of(job, "name").text);
    } else {
        board_press(&top->board, top->feed, key);
    }
}

static void draw(struct top *top)
{
    erase();
    bool paging = top->pager.log.found;
    if (paging)
        pager_draw(&top->pager);
    else if (top->feed->host)
        board_draw(&top->board, top->feed);
    struct pen pen = {LINES - 1, 0};
    if (top->feed->problem || top->message.length)
        pen_print(&pen, REST_OF_LINE, top->feed->problem ? INK_BAD : INK_CHOSEN, "%s",
                  top->feed->problem ? top->feed->problem : top->message.data);
    else
        pen_print(&pen, REST_OF_LINE, INK_FAINT,
                  paging                   ? "q back  Up/Down scroll"
                  : *top->feed->array.text ? "q back  Up/Down choose  l log  c cancel"
                                           : "q quit  Up/Down choose  l log or members  c cancel");
    refresh();
}

static void watch(struct top *top)
{
    while (!top->quitting) {
        int wait_ms = feed_advance(top->feed);
        draw(top);
        wait_ms = top->feed->is_stale && !top->feed->asking ? 0 : wait_ms;
        struct pollfd ready[] = {{STDIN_FILENO, .events = POLLIN},
                                 {top->feed->socket, .events = POLLIN}};
        poll(ready, ARRAY_LEN(ready), wait_ms);
        if (ready[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return;
        if (ready[1].revents)
            feed_receive(top->feed);
        for (int key; !top->quitting && (key = getch()) != ERR;) {
            if (key != KEY_RESIZE)
                press(top, key);
        }
    }
}

static int run(struct error *err)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, ERROR_INVALID,
                         "this needs a terminal; 'gpulot status' prints the same once");
    AUTO(session_close) struct session session = {0};
    if (session_open(&session, err) < 0)
        return -1;
    session.quiet = true;
    AUTO(feed_close) struct feed feed;
    if (feed_open(&feed, &session.instance, err) < 0)
        return -1;
    if (screen_open(err) < 0)
        return -1;
    struct top top = {&session, &feed, .pager.log = NO_JOB_LOG};
    watch(&top);
    screen_close();
    pager_close(&top.pager);
    text_clear(&top.message);
    return 0;
}

int main(int argc, char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    struct error err;
    if (run(&err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
