#include <sys/stat.h>

#include "sandbox.h"
#include "sim/overlay.h"

#define FILE_NAME "site/machine.json"
#define MACHINE(more) "{'gpus': [{'uuid': 'GPU-a', 'name': 'A'" more "}]}"

enum {
    DEFAULT = NVML_COMPUTEMODE_DEFAULT,
    EXCLUSIVE = NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
    PROHIBITED = NVML_COMPUTEMODE_PROHIBITED,
};

/* The simulator's state in one process. */
struct view {
    struct source source;
    struct overlay overlay;
};

static void view_clear(struct view *view)
{
    overlay_clear(&view->overlay);
    source_clear(&view->source);
}

static int64_t mode_in(struct view *view)
{
    if (!view->source.path) {
        source_init(&view->source, FILE_NAME);
        overlay_init(&view->overlay, &view->source);
    }
    source_refresh(&view->source);
    assert_non_null(view->source.machine);
    overlay_apply(&view->overlay, &view->source);
    return view->source.machine->cards[0].mode;
}

static int64_t mode_in_new_process(void)
{
    AUTO(view_clear) struct view view = {0};
    return mode_in(&view);
}

static void set_mode(unsigned mode)
{
    AUTO(view_clear) struct view view = {0};
    mode_in(&view);
    assert_int_equal(
        overlay_set(&view.overlay, &view.source, &view.source.machine->cards[0], mode, NULL), 0);
}

static void test_others_see_a_mode(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    AUTO(view_clear) struct view running = {0};
    assert_int_equal(mode_in(&running), DEFAULT);
    set_mode(EXCLUSIVE);
    assert_int_equal(mode_in(&running), EXCLUSIVE);
    assert_int_equal(mode_in_new_process(), EXCLUSIVE);
    set_mode(DEFAULT);
    assert_int_equal(mode_in(&running), DEFAULT);
    assert_int_equal(access(running.overlay.path, F_OK), -1);
}

static void test_a_mode_outlasts_other_edits(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    set_mode(EXCLUSIVE);
    sandbox_replace(FILE_NAME, MACHINE(", 'minor': 3"));
    assert_int_equal(mode_in_new_process(), EXCLUSIVE);
    sandbox_write(FILE_NAME, MACHINE(""));
    assert_int_equal(mode_in_new_process(), EXCLUSIVE);
}

static void test_an_edit_of_the_mode_wins_for_good(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    set_mode(EXCLUSIVE);
    sandbox_write(FILE_NAME, MACHINE(", 'compute_mode': 'prohibited'"));
    assert_int_equal(mode_in_new_process(), PROHIBITED);
    sandbox_write(FILE_NAME, MACHINE(", 'minor': 3"));
    assert_int_equal(mode_in_new_process(), DEFAULT);
}

/* Writes the same text, until the file system's clock has moved. */
static void save_unchanged(void)
{
    struct stat before, after;
    assert_int_equal(stat(FILE_NAME, &before), 0);
    do {
        sandbox_replace(FILE_NAME, MACHINE(""));
        assert_int_equal(stat(FILE_NAME, &after), 0);
    } while (after.st_ctim.tv_sec == before.st_ctim.tv_sec &&
             after.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
}

static void test_a_fresh_copy_starts_clean(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    set_mode(EXCLUSIVE);
    AUTO(view_clear) struct view running = {0};
    mode_in(&running);
    save_unchanged();
    assert_int_equal(mode_in(&running), EXCLUSIVE);
    assert_int_equal(mode_in_new_process(), EXCLUSIVE);
    save_unchanged();
    assert_int_equal(mode_in_new_process(), DEFAULT);
}

static void test_a_new_folder_starts_clean(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    set_mode(EXCLUSIVE);
    assert_int_equal(rename("site", "old"), 0);
    sandbox_write(FILE_NAME, MACHINE(", 'minor': 3"));
    assert_int_equal(mode_in_new_process(), DEFAULT);
}

static void test_a_link_in_its_place_is_not_written(void **state)
{
    (void)state;
    sandbox_write(FILE_NAME, MACHINE(""));
    sandbox_write("precious", "kept");
    AUTO(view_clear) struct view view = {0};
    mode_in(&view);
    assert_int_equal(symlink("precious", view.overlay.path), 0);
    const struct sim_card *card = &view.source.machine->cards[0];
    assert_int_equal(overlay_set(&view.overlay, &view.source, card, EXCLUSIVE, NULL), -1);
    AUTO_FREE char *contents = file_read_value("precious");
    assert_string_equal(contents, "kept");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandboxed_test(test_others_see_a_mode),
        sandboxed_test(test_a_mode_outlasts_other_edits),
        sandboxed_test(test_an_edit_of_the_mode_wins_for_good),
        sandboxed_test(test_a_fresh_copy_starts_clean),
        sandboxed_test(test_a_new_folder_starts_clean),
        sandboxed_test(test_a_link_in_its_place_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
