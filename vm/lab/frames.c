#include "vm/lab/frames.h"

#include "vm/lab/support.h"
#include "vm/lab/timeline.h"
#include "vm/runtime/list.h"
#include "vm/runtime/state.h"

#include <lauxlib.h>

// Returns the function that runs one frame.
static const char driver[] =
    "local make, garbage, pile_count, live = ...\n"
    "local function tree(depth)\n"
    "  return depth > 0 and {left = tree(depth - 1), right = tree(depth - 1), depth = depth}\n"
    "end\n"
    "local piles, ballast, frame = {}, {}, 0\n"
    "repeat\n"
    "  while collectgarbage('count') * 1024 < live do ballast[#ballast + 1] = tree(10) end\n"
    "  collectgarbage()\n"
    "until collectgarbage('count') * 1024 >= live\n"
    "piles.ballast = ballast\n"
    "return function()\n"
    "  local oldest = frame % pile_count + 1\n"
    "  frame = frame + 1\n"
    "  piles[oldest] = false\n"
    "  piles[oldest] = make(garbage)\n"
    "end\n";

typedef struct {
    const Workload *workload;
    lua_State *state;
    int frame; // A reference to that function.
    LIST(GcPause) pauses;
} Loop;

static int prepare(lua_State *state) {
    Loop *loop = lua_touserdata(state, 1);
    const Workload *workload = loop->workload;
    Load load = workload->load;
    const char *chunk_name = lua_pushfstring(state, "=%s", load.name);
    if (luaL_loadbuffer(state, driver, strlen(driver), "=frame loop") != LUA_OK ||
        (load.source ? luaL_loadbuffer(state, load.source, strlen(load.source), chunk_name)
                     : luaL_loadfile(state, load.name)) != LUA_OK) {
        return lua_error(state);
    }
    lua_call(state, 0, 1);
    if (!lua_isfunction(state, -1)) {
        return luaL_error(state, "%s must return a function that makes a pile, but returns %s",
                          load.name, luaL_typename(state, -1));
    }
    lua_pushinteger(state, (lua_Integer)workload->garbage);
    lua_pushinteger(state, (lua_Integer)workload->piles);
    lua_pushinteger(state, (lua_Integer)workload->live);
    lua_call(state, 4, 1);
    loop->frame = luaL_ref(state, LUA_REGISTRYINDEX);
    return 0;
}

static bool loop_open(Loop *loop, const Workload *workload, QuernError *error) {
    *loop = (Loop){workload, .state = lab_new_state(workload->options, error)};
    return loop->state && lab_protect(loop->state, prepare, loop, error);
}

static void loop_close(Loop *loop) {
    if (loop->state) {
        gc_set_listener(loop->state->vm, (GcListener){});
        lua_close(loop->state);
    }
    free(loop->pauses.items);
}

static int call_frame(lua_State *state) {
    lua_rawgeti(state, LUA_REGISTRYINDEX, ((Loop *)lua_touserdata(state, 1))->frame);
    lua_call(state, 0, 0);
    return 0;
}

static bool run_frame(Loop *loop, GcPause *frame, QuernError *error) {
    *frame = (GcPause){.start = gc_clock(), .used_before = gc_bytes_in_use(loop->state->vm)};
    bool succeeded = lab_protect(loop->state, call_frame, loop, error);
    frame->duration = gc_clock() - frame->start;
    frame->sizes = gc_sizes(loop->state->vm);
    return succeeded;
}

static void note_pause(void *loop, const GcPause *pause) {
    LIST_PUSH(((Loop *)loop)->pauses, *pause);
}

static int by_duration(const void *left, const void *right) {
    uint64_t first = ((const GcPause *)left)->duration, second = ((const GcPause *)right)->duration;
    return (first > second) - (first < second);
}

// The least duration that `percent` of the sorted items do not exceed.
static uint64_t percentile(const GcPause *items, size_t count, size_t percent) {
    return count ? items[(count * percent + 99) / 100 - 1].duration : 0;
}

static void summarize(Loop *loop, FrameReport *report) {
    GcPause *pauses = loop->pauses.items;
    size_t count = report->pauses = loop->pauses.count;
    for (size_t i = 0; i < count; i++) {
        report->collector_time += pauses[i].duration;
        if (pauses[i].used_before > report->peak_heap) {
            report->peak_heap = pauses[i].used_before;
        }
    }
    report->mutator_time -= report->collector_time;
    if (count) {
        qsort(pauses, count, sizeof *pauses, by_duration);
    }
    report->median_pause = percentile(pauses, count, 50);
    report->pause_90 = percentile(pauses, count, 90);
    report->pause_99 = percentile(pauses, count, 99);
    report->longest_pause = percentile(pauses, count, 100);
}

// The frame began at `now` on the loop's clock, and its pauses are those from `first` on.
static void write_frame(const Loop *loop, GcPause frame, size_t first, uint64_t now, FILE *stream) {
    char run[256];
    snprintf(run, sizeof run, "%s/%s", loop->workload->load.name,
             quern_collector_name(loop->workload->options.collector));
    uint64_t shift = now - frame.start;
    frame.start = now;
    for (size_t i = first; i < loop->pauses.count; i++) {
        frame.work += loop->pauses.items[i].work;
    }
    timeline_write_row(stream, run, &frame, true);
    for (size_t i = first; i < loop->pauses.count; i++) {
        GcPause pause = loop->pauses.items[i];
        pause.start += shift;
        timeline_write_row(stream, run, &pause, false);
    }
}

static bool run_frames(Loop *loop, uint64_t duration, FILE *timeline, FrameReport *report,
                       QuernError *error) {
    Vm *vm = loop->state->vm;
    uint64_t majors = gc_counters(vm).major_collections;
    gc_set_listener(vm, (GcListener){note_pause, nullptr, loop});
    // A tick that would end just past the duration is not begun.
    for (uint64_t now = 0; now == 0 || now + FRAME_NS <= duration;) {
        size_t first = loop->pauses.count;
        GcPause frame;
        if (!run_frame(loop, &frame, error)) {
            return false;
        }
        if (timeline) {
            write_frame(loop, frame, first, now, timeline);
        }
        report->frames++;
        report->dropped += frame.duration / FRAME_NS;
        report->mutator_time += frame.duration;
        if (frame.sizes.used > report->peak_heap) {
            report->peak_heap = frame.sizes.used;
        }
        now += (frame.duration / FRAME_NS + 1) * FRAME_NS;
    }
    report->major_collections = gc_counters(vm).major_collections - majors;
    summarize(loop, report);
    return true;
}

bool frames_run(const Workload *workload, uint64_t duration, FILE *timeline, FrameReport *report,
                QuernError *error) {
    Loop loop;
    *report = (FrameReport){};
    bool succeeded =
        loop_open(&loop, workload, error) && run_frames(&loop, duration, timeline, report, error);
    loop_close(&loop);
    return succeeded;
}

bool frames_median_time(const Workload *workload, uint64_t *time, QuernError *error) {
    enum { MEASURED_FRAMES = 15 };
    GcPause frames[MEASURED_FRAMES] = {};
    Loop loop;
    bool succeeded = loop_open(&loop, workload, error);
    // The heap grows to twice what the piles hold. The last frames overwrite the first.
    for (size_t i = 0; succeeded && i < 2 * workload->piles + MEASURED_FRAMES; i++) {
        succeeded = run_frame(&loop, &frames[i % MEASURED_FRAMES], error);
    }
    loop_close(&loop);
    qsort(frames, MEASURED_FRAMES, sizeof *frames, by_duration);
    *time = percentile(frames, MEASURED_FRAMES, 50);
    return succeeded;
}
