/* The bundle's variants: finding and loading them. */

enum { VARIANT_COUNT = sizeof variants / sizeof *variants };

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
    __typeof__(radaredge_run_int8) *run_int8;
    __typeof__(radaredge_describe_stream) *describe_stream;
    __typeof__(radaredge_reset) *reset;
    __typeof__(radaredge_push) *push;
    __typeof__(radaredge_push_int16) *push_int16;
    __typeof__(radaredge_skip) *skip;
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

/* The state of a stream at its first frame. */
static void *new_state(const engine *e) {
    size_t bytes = e->describe_stream()->state_bytes;
    void *state = allocate(bytes);
    e->reset(state, bytes);
    return state;
}

static int push(const engine *e, void *state, const float *frame) {
    return e->push(state, frame, e->scores, e->extras, e->arena, e->model->arena_bytes);
}

static int push_int16(const engine *e, void *state, const int16_t *frame) {
    return e->push_int16(state, frame, e->scores, e->extras, e->arena, e->model->arena_bytes);
}

static int is_unknown(const engine *e) { return e->model->extra_count && e->extras[0] > 0; }

/* A flipped bit in a weight changes labels and may still pass the test vectors. */
static void check_library(const struct variant *variant) {
    static uint32_t table[8][256]; /* CRC-32, eight bytes at a step */
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
            if (bit % 8 == 7) table[bit / 8][byte] = crc;
        }
    }
    FILE *file = open_input(in_bundle(variant->library));
    unsigned char block[16384];
    uint32_t crc = ~0u;
    for (size_t count; (count = fread(block, 1, sizeof block, file));) {
        size_t at = 0;
        for (; at + 8 <= count; at += 8) {
            uint64_t word;
            memcpy(&word, block + at, 8);
            word ^= crc;
            crc = 0;
            for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
        }
        for (; at < count; at++) crc = crc >> 8 ^ table[0][(crc ^ block[at]) & 255];
    }
    fclose(file);
    if (~crc != variant->library_crc32)
        fail(BAD_INPUT, "%s: does not match its checksum; copy the whole bundle again", variant->library);
}

/* NULL, or why this CPU cannot run the variant. */
static const char *load(const struct variant *variant, engine *e) {
    static char text[PATH_MAX];
    check_library(variant);
    /* Not in_bundle: the loader would expand a "$LIB" in the name of the user's folder. */
    snprintf(text, sizeof text, "$ORIGIN/../%s", variant->library);
    void *library = dlopen(text, RTLD_NOW | RTLD_LOCAL);
    if (!library) fail(BAD_INPUT, "%s; copy the whole bundle again", dlerror());
    __typeof__(radaredge_describe) *describe = dlsym(library, "radaredge_describe");
    *e = (engine){variant, describe ? describe() : NULL, dlsym(library, "radaredge_run"),
                  dlsym(library, "radaredge_run_int8"), dlsym(library, "radaredge_describe_stream"),
                  dlsym(library, "radaredge_reset"), dlsym(library, "radaredge_push"),
                  dlsym(library, "radaredge_push_int16"), dlsym(library, "radaredge_skip")};
    if (!e->model || !e->push_int16 || e->model->interface_version != RADAREDGE_INTERFACE)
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
