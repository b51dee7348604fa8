/* radaredge-run: a bundle's compiled variants, without Python. Each line that it prints is JSON.
 * Exit status: 0 success, 1 a failed check, 2 bad input. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bundle.h"
#include "radaredge.h"

#define USAGE \
    "usage: radaredge-run self-test [--variant NAME]\n" \
    "       radaredge-run classify [--variant NAME] [--type float32|int16|uint8] [FILE]\n" \
    "       radaredge-run bench [--variant NAME] [--threads N] [--seconds S] [FILE]\n" \
    "FILE holds whole samples, raw and little-endian; - is standard input.\n" \
    "Without it, classify reads standard input and bench uses the test vectors."

enum { FAILED_CHECK = 1, BAD_INPUT = 2 };
enum { VARIANT_COUNT = sizeof variants / sizeof *variants, MAX_THREADS = 256 };

_Noreturn static void fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    exit(status);
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes + 1);
    if (!memory) fail(FAILED_CHECK, "out of memory");
    return memory;
}

/* Since boot: the clock of /proc/uptime, so that timings can be matched with sensor readings. */
static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* ---- JSON ---- */

static void print_string(const char *text) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\') printf("\\u%04x", *c);
        else putchar(*c);
    }
    putchar('"');
}

static void print_number(float value) {
    if (isfinite(value)) printf("%.9g", value);
    else fputs("null", stdout);
}

static void end_line(void) {
    if (puts("}") < 0 || fflush(stdout)) fail(BAD_INPUT, "standard output: %s", strerror(errno));
}

/* ---- The bundle ---- */

/* This program is bin/radaredge-run. Its real path pins one release, even while `current` moves on. */
static const char *in_bundle(const char *file) {
    static char path[2 * PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    if (length < 0) fail(FAILED_CHECK, "/proc/self/exe: %s", strerror(errno));
    path[length] = 0;
    sprintf(strrchr(path, '/'), "/../%s", file);
    return path;
}

static FILE *open_input(const char *path) {
    FILE *file = strcmp(path, "-") ? fopen(path, "rb") : stdin;
    if (!file) fail(BAD_INPUT, "%s: %s", path, strerror(errno));
    return file;
}

/* Whether there was one more record. The input may end only between two of them. */
static int read_record(FILE *file, const char *path, void *record, size_t bytes) {
    size_t got = fread(record, 1, bytes, file);
    if (ferror(file)) fail(BAD_INPUT, "%s: %s", path, strerror(errno));
    if (got && got < bytes) fail(BAD_INPUT, "%s: is cut off; its last sample has %zu of %zu bytes", path, got, bytes);
    return got > 0;
}

typedef struct {
    const struct variant *variant;
    const radaredge_model *model;
    __typeof__(radaredge_run) *run;
    float *sample, *scores, *extras;
    void *arena;
} engine;

static void give_buffers(engine *e) {
    e->sample = allocate(e->model->sample_floats * sizeof(float));
    e->scores = allocate(e->model->class_count * sizeof(float));
    e->extras = allocate(e->model->extra_count * sizeof(float));
    e->arena = allocate(e->model->arena_bytes);
}

static int score(const engine *e, const float *sample) {
    return e->run(sample, 1, e->scores, e->extras, e->arena, e->model->arena_bytes);
}

/* NULL, or why this CPU cannot run the variant. */
static const char *load(const struct variant *variant, engine *e) {
    static char text[PATH_MAX];
    /* Not in_bundle: the loader would expand a "$LIB" in the name of the user's folder. */
    snprintf(text, sizeof text, "$ORIGIN/../%s", variant->library);
    void *library = dlopen(text, RTLD_NOW | RTLD_LOCAL);
    if (!library) fail(BAD_INPUT, "%s; copy the whole bundle again", dlerror());
    __typeof__(radaredge_describe) *describe = dlsym(library, "radaredge_describe");
    *e = (engine){variant, describe ? describe() : NULL, dlsym(library, "radaredge_run")};
    if (!e->model || !e->run || e->model->interface_version != RADAREDGE_INTERFACE)
        fail(BAD_INPUT, "%s: is not this runner's library; copy the whole bundle again", variant->library);
    if (e->run(NULL, 0, NULL, NULL, NULL, 0) == RADAREDGE_WRONG_CPU) {
        snprintf(text, sizeof text, "it is built for %s and needs a CPU with %s; export again for this board",
                 BOARD, e->model->cpu_needs);
        return text;
    }
    give_buffers(e);
    return NULL;
}

static const struct variant *variant_named(const char *name) {
    for (int i = 0; i < VARIANT_COUNT; i++)
        if (!strcmp(variants[i].name, name)) return &variants[i];
    fail(BAD_INPUT, "there is no compiled variant '%s'; self-test lists them", name);
}

/* The variant asked for, or the one that deploy chose, or the first in the fixed order that runs here. */
static engine choose(const struct variant *wanted) {
    char name[64];
    FILE *choice = wanted ? NULL : fopen(in_bundle(CHOICE_FILE), "r");
    if (choice && fscanf(choice, "%63s", name) == 1) wanted = variant_named(name);
    if (choice) fclose(choice);

    engine e = {0};
    const char *why = NULL;
    for (const struct variant *v = variants; v < variants + VARIANT_COUNT; v++)
        if ((wanted ? v == wanted : v->within_budget) && !(why = load(v, &e))) return e;
    if (!why) fail(BAD_INPUT, "no compiled variant kept its accuracy budget; name one with --variant");
    fail(FAILED_CHECK, "%s cannot run here: %s", e.variant->name, why);
}

/* ---- self-test ---- */

static int agrees(const engine *e, const float *expected) {
    for (size_t i = 0; i < e->model->class_count; i++) {
        double room = e->variant->absolute + e->variant->relative * fmin(fabs(e->scores[i]), fabs(expected[i]));
        if (!(fabs(e->scores[i] - expected[i]) <= room)) return 0;
    }
    return 1;
}

/* Prints the verdict too. */
static int passes_vectors(const engine *e) {
    FILE *samples = open_input(in_bundle(SAMPLES_FILE)), *scores = open_input(in_bundle(e->variant->scores_file));
    size_t score_bytes = e->model->class_count * sizeof(float), count = 0, wrong = 0;
    float *expected = allocate(score_bytes);
    for (;; count++) {
        int more = read_record(samples, SAMPLES_FILE, e->sample, e->model->sample_floats * sizeof(float));
        if (more != read_record(scores, e->variant->scores_file, expected, score_bytes) || (!more && !count))
            fail(BAD_INPUT, "%s: does not match %s; copy the whole bundle again", e->variant->scores_file, SAMPLES_FILE);
        if (!more) break;
        wrong += score(e, e->sample) != RADAREDGE_OK || !agrees(e, expected);
    }
    printf("{\"variant\": \"%s\", \"passed\": %s, \"vectors\": %zu, \"wrong\": %zu", e->variant->name,
           wrong ? "false" : "true", count, wrong);
    end_line();
    fclose(samples);
    fclose(scores);
    free(expected);
    return !wrong;
}

static int self_test(const struct variant *wanted) {
    int passed = 0, failed = 0;
    for (const struct variant *v = variants; v < variants + VARIANT_COUNT; v++) {
        if (wanted && v != wanted) continue;
        engine e;
        const char *why = load(v, &e);
        if (why) {
            printf("{\"variant\": \"%s\", \"skipped\": ", v->name);
            print_string(why);
            end_line();
        } else if (passes_vectors(&e)) {
            passed++;
        } else {
            failed++;
        }
    }
    return passed && !failed ? 0 : FAILED_CHECK;
}

/* ---- classify ---- */

static void print_answer(const engine *e) {
    size_t best = 0, classes = e->model->class_count;
    for (size_t i = 1; i < classes; i++)
        if (e->scores[i] > e->scores[best]) best = i;
    float confidence = e->scores[best];
    if (SCORES_ARE_LOGITS) {
        float sum = 0;
        for (size_t i = 0; i < classes; i++) sum += expf(e->scores[i] - e->scores[best]);
        confidence = 1 / sum;
    }
    fputs("\"label\": ", stdout);
    print_string(e->model->extra_count && e->extras[0] > 0 ? UNKNOWN : e->model->classes[best]);
    fputs(", \"confidence\": ", stdout);
    print_number(confidence);
    for (size_t i = 0; i < classes; i++) {
        fputs(i ? ", " : ", \"scores\": [", stdout);
        print_number(e->scores[i]);
    }
    putchar(']');
    if (e->model->extra_count) {
        fputs(", \"unknown_score\": ", stdout);
        print_number(e->extras[0]);
    }
}

static int classify(engine e, const char *path, size_t value_bytes) {
    FILE *file = open_input(path);
    size_t values = e.model->sample_floats;
    void *raw = value_bytes == sizeof(float) ? e.sample : allocate(values * value_bytes);
    int status = 0;
    for (unsigned long long frame = 0; read_record(file, path, raw, values * value_bytes); frame++) {
        for (size_t i = 0; raw != e.sample && i < values; i++)
            e.sample[i] = value_bytes == 1 ? ((uint8_t *)raw)[i] : ((int16_t *)raw)[i];
        double start_s = now_s();
        int refused = score(&e, e.sample);
        printf("{\"frame\": %llu, \"variant\": \"%s\", \"time_us\": %.2f, ", frame, e.variant->name,
               (now_s() - start_s) * 1e6);
        /* One bad frame must not stop a live stream. */
        if (refused) fputs("\"error\": \"it holds NaN, infinity or a magnitude above 1e12\"", stdout);
        else print_answer(&e);
        end_line();
        if (refused) status = BAD_INPUT;
    }
    return status;
}

/* ---- bench: the same lines as edge/benchmark.py's `measure` ---- */

enum { SLICES = 10, KEPT_TIMES = 16384, MIN_CALLS = 10 };

typedef struct {
    engine engine;
    const float *samples;
    size_t sample_count, next;
    double slice_s, start_s, end_s;
    float *times_us; /* a ring of the slice's last KEPT_TIMES calls */
    unsigned long long calls;
} worker;

static void *time_slice(void *argument) {
    worker w = *(worker *)argument; /* a copy, so that threads write to no common cache line */
    w.end_s = w.start_s = now_s();
    for (w.calls = 0; w.calls < MIN_CALLS || w.end_s < w.start_s + w.slice_s; w.calls++) {
        w.next = (w.next + 1) % w.sample_count;
        double before_s = now_s();
        if (score(&w.engine, w.samples + w.next * w.engine.model->sample_floats))
            fail(BAD_INPUT, "sample %zu holds NaN, infinity or a magnitude above 1e12", w.next);
        w.end_s = now_s();
        w.times_us[w.calls % KEPT_TIMES] = (w.end_s - before_s) * 1e6;
    }
    *(worker *)argument = w;
    return NULL;
}

static double peak_memory_mb(void) {
    FILE *status = open_input("/proc/self/status");
    char line[256];
    double kib = 0;
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lf", &kib);
    fclose(status);
    return kib * 1024 / 1e6;
}

static float *read_all(const char *path, size_t sample_bytes, size_t *count) {
    FILE *file = open_input(path);
    char *samples = NULL;
    for (*count = 0;; ++*count) {
        if (!(samples = realloc(samples, (*count + 1) * sample_bytes))) fail(FAILED_CHECK, "out of memory");
        if (!read_record(file, path, samples + *count * sample_bytes, sample_bytes)) break;
    }
    if (!*count) fail(BAD_INPUT, "%s: holds no samples", path);
    return (float *)samples;
}

static int bench(const struct variant *wanted, const char *path, int threads, double seconds) {
    double start_s = now_s();
    engine e = choose(wanted);
    double load_ms = (now_s() - start_s) * 1e3;
    if (!passes_vectors(&e)) return FAILED_CHECK;

    size_t count;
    const float *samples = read_all(path ? path : in_bundle(SAMPLES_FILE), e.model->sample_floats * sizeof(float), &count);
    worker *workers = allocate(threads * sizeof *workers);
    for (int t = 0; t < threads; t++) {
        if (t) give_buffers(&e);
        workers[t] = (worker){.engine = e, .samples = samples, .sample_count = count, .next = t,
                              .slice_s = seconds / SLICES, .times_us = allocate(KEPT_TIMES * sizeof(float))};
    }
    for (int slice = -1; slice < SLICES; slice++) { /* the first only warms up */
        pthread_t others[MAX_THREADS];
        for (int t = 1; t < threads; t++)
            if (pthread_create(&others[t], NULL, time_slice, &workers[t])) fail(FAILED_CHECK, "cannot start thread %d", t);
        time_slice(workers);
        for (int t = 1; t < threads; t++) pthread_join(others[t], NULL);
        for (worker *w = workers; slice >= 0 && w < workers + threads; w++) {
            printf("{\"slice\": %d, \"start_s\": %.6f, \"end_s\": %.6f, \"calls\": %llu, \"times_us\": [", slice,
                   w->start_s, w->end_s, w->calls);
            for (size_t i = 0; i < w->calls && i < KEPT_TIMES; i++) printf(i ? ",%.2f" : "%.2f", w->times_us[i]);
            putchar(']');
            end_line();
        }
    }
    printf("{\"load_ms\": %.3f, \"peak_memory_mb\": %.3f", load_ms, peak_memory_mb());
    end_line();
    return 0;
}

/* ---- Arguments ---- */

static double number(const char *option, const char *text, double low, double high) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(low <= value && value <= high))
        fail(BAD_INPUT, "--%s takes a number from %.0f to %.0f, not '%s'", option, low, high, text);
    return value;
}

static size_t bytes_of_type(const char *name) {
    if (!strcmp(name, "float32")) return 4;
    if (!strcmp(name, "int16")) return 2;
    if (!strcmp(name, "uint8")) return 1;
    fail(BAD_INPUT, "--type takes float32, int16 or uint8, not '%s'", name);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"variant", 1, NULL, 'v'}, {"type", 1, NULL, 'y'}, {"threads", 1, NULL, 't'},
        {"seconds", 1, NULL, 's'}, {"help", 0, NULL, 'h'}, {0},
    };
    const struct variant *wanted = NULL;
    size_t value_bytes = sizeof(float);
    int threads = 1;
    double seconds = 1;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'v': wanted = variant_named(optarg); break;
        case 'y': value_bytes = bytes_of_type(optarg); break;
        case 't': threads = number("threads", optarg, 1, MAX_THREADS); break;
        case 's': seconds = number("seconds", optarg, 0, 1e6); break;
        case 'h': puts(USAGE); return 0;
        default: return BAD_INPUT; /* getopt has said why */
        }
    }
    int words = argc - optind;
    const char *command = words == 1 || words == 2 ? argv[optind] : "", *path = words == 2 ? argv[optind + 1] : NULL;
    if (!strcmp(command, "classify")) return classify(choose(wanted), path ? path : "-", value_bytes);
    if (value_bytes != sizeof(float)) fail(BAD_INPUT, "only classify takes --type");
    if (!strcmp(command, "self-test") && !path) return self_test(wanted);
    if (!strcmp(command, "bench")) return bench(wanted, path, threads, seconds);
    fail(BAD_INPUT, "give self-test, classify [FILE] or bench [FILE]; --help says more");
}
