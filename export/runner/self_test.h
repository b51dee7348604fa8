/* The command `self-test`. edge/self_test.py has the same rules, and gives their reasons. */

enum { VECTORS_PER_STREAMED = 4 }; /* one in so many is also pushed frame by frame, and another as int16 */

static int agrees(const engine *e, const float *expected) {
    for (size_t i = 0; i < e->model->class_count; i++) {
        double room = e->variant->absolute + e->variant->relative * fmin(fabs(e->scores[i]), fabs(expected[i]));
        if (!(fabs(e->scores[i] - expected[i]) <= room)) return 0;
    }
    return 1;
}

static int quantized_alike(const int8_t *found, const int8_t *expected, size_t count) {
    size_t ties = 0;
    for (size_t i = 0; i < count; i++) {
        if (abs(found[i] - expected[i]) > 1) return 0;
        ties += found[i] != expected[i];
    }
    return ties <= 1 + count / VALUES_PER_TIE;
}

/* Whether the sample's frames, one by one, get the very scores of the whole. One more frame follows, so that
 * the next sample lies elsewhere in the ring, and then frames are lost until a window is due to start.
 * `words` are the sample as int16, or NULL. */
static int streams_alike(const engine *e, void *state, const float *sample, const int16_t *words) {
    float whole[e->model->class_count];
    int status = score(e, sample), streamed = RADAREDGE_WAITING;
    memcpy(whole, e->scores, sizeof whole);
    memset(e->scores, 0, sizeof whole);
    for (size_t frame = 0; frame < WINDOW_FRAMES && streamed == RADAREDGE_WAITING; frame++)
        streamed = words ? push_int16(e, state, words + frame * FRAME_FLOATS) : push(e, state, sample + frame * FRAME_FLOATS);
    int is_alike = streamed == status && !memcmp(whole, e->scores, sizeof whole);
    push(e, state, sample);
    e->skip(state, HOP_FRAMES - (WINDOW_FRAMES + 1) % HOP_FRAMES);
    return is_alike;
}

/* It turns the sample into whole numbers. */
static int streams_int16_alike(const engine *e, void *state, float *sample) {
    size_t count = e->model->sample_floats;
    int16_t *words = allocate(count * sizeof *words);
    float peak = 0;
    for (size_t i = 0; i < count; i++) peak = fmaxf(peak, fabsf(sample[i]));
    for (size_t i = 0; i < count; i++) sample[i] = words[i] = fabsf(sample[i]) > 0 ? sample[i] / peak * INT16_MAX : 0;
    int is_alike = streams_alike(e, state, sample, words);
    free(words);
    return is_alike;
}

/* One of the files of test vectors, and its latest record. */
typedef struct {
    const char *name;
    FILE *file;
    size_t bytes;
    void *record;
    int is_packed;
} vector_file;

static const char *in_folder(const char *folder, const char *name) {
    static char path[2 * PATH_MAX];
    if (folder) snprintf(path, sizeof path, "%s/%s", folder, name);
    return folder ? path : in_bundle(name);
}

static vector_file open_vectors(const char *folder, const char *name, size_t bytes) {
    return (vector_file){name, bytes ? open_input(in_folder(folder, name)) : NULL, bytes, allocate(bytes)};
}

static vector_file open_samples(const engine *e, const char *folder) {
    int is_packed = !access(in_folder(folder, PACKED_FILE), F_OK);
    vector_file f = open_vectors(folder, is_packed ? PACKED_FILE : SAMPLES_FILE, e->model->sample_floats * sizeof(float));
    f.is_packed = is_packed;
    return f;
}

/* Whether there was one more record. edge/vectors.py describes the packed ones. */
static int read_next(const vector_file *f) {
    if (!f->is_packed) return read_record(f->file, f->name, f->record, f->bytes);
    static struct __attribute__((packed)) {
        uint32_t repeats;
        float step;
        int8_t values[FRAME_FLOATS];
    } run;
    float *value = f->record;
    for (size_t left = WINDOW_FRAMES; left; left -= run.repeats) {
        int more = read_record(f->file, f->name, &run, sizeof run);
        if (!more && left == WINDOW_FRAMES) return 0;
        if (!more || run.repeats > left) fail(BAD_INPUT, "%s: is not whole windows; copy the whole bundle again", f->name);
        for (size_t repeat = 0; repeat < run.repeats; repeat++)
            for (size_t i = 0; i < FRAME_FLOATS; i++) *value++ = run.values[i] * run.step;
    }
    return 1;
}

/* Whether there was one more vector. All of the files must end together. */
static int read_vector(vector_file *files, size_t file_count, int is_first) {
    int more = read_next(files);
    for (vector_file *f = files + 1; f < files + file_count; f++)
        if (f->file && (more != read_next(f) || (!more && is_first)))
            fail(BAD_INPUT, "%s: does not match %s; copy the whole bundle again", f->name, files->name);
    return more;
}

/* Prints the verdict too. The vectors are the bundle's own unless a folder is given. */
static int passes_vectors(const engine *e, const char *folder) {
    enum { SAMPLES, SCORES, INPUTS, OUTPUTS, FILE_COUNT };
    size_t inputs = e->variant->int8_inputs, outputs = e->variant->int8_outputs, count = 0, wrong = 0, strays = 0;
    vector_file files[FILE_COUNT] = {
        open_samples(e, folder),
        open_vectors(folder, e->variant->scores_file, e->model->class_count * sizeof(float)),
        open_vectors(folder, INT8_INPUTS_FILE, inputs),
        open_vectors(folder, INT8_OUTPUTS_FILE, outputs),
    };
    float *sample = files[SAMPLES].record, *expected = files[SCORES].record;
    const int8_t *given = files[INPUTS].record;
    int8_t *quantized = allocate(inputs), *results = allocate(outputs);
    void *state = new_state(e);
    for (; read_vector(files, FILE_COUNT, !count); count++) {
        int is_right = 1, is_untied = 1;
        if (outputs) {
            is_right = e->run_int8(sample, given, quantized, inputs, results, outputs, e->scores, e->arena,
                                   e->model->arena_bytes) == RADAREDGE_OK &&
                       !memcmp(results, files[OUTPUTS].record, outputs) && agrees(e, expected);
            strays += is_right && !quantized_alike(quantized, given, inputs);
            is_untied = !memcmp(quantized, given, inputs);
        }
        if (is_right && is_untied) is_right = score(e, sample) == RADAREDGE_OK && agrees(e, expected);
        if (is_right && WINDOW_FRAMES > 1 && count % VECTORS_PER_STREAMED == 0) is_right = streams_alike(e, state, sample, NULL);
        if (is_right && WINDOW_FRAMES > 1 && count % VECTORS_PER_STREAMED == VECTORS_PER_STREAMED - 1)
            is_right = streams_int16_alike(e, state, sample);
        wrong += !is_right;
    }
    if (strays > count / VECTORS_PER_STRAY) wrong += strays;
    printf("{\"variant\": \"%s\", \"passed\": %s, \"vectors\": %zu, \"wrong\": %zu", e->variant->name,
           wrong ? "false" : "true", count, wrong);
    end_line();
    for (vector_file *f = files; f < files + FILE_COUNT; f++) {
        if (f->file) fclose(f->file);
        free(f->record);
    }
    free(state);
    free(quantized);
    free(results);
    return !wrong;
}

static int self_test(const struct variant *wanted, const char *folder) {
    int passed = 0, failed = 0;
    for (const struct variant *v = variants; v < variants + VARIANT_COUNT; v++) {
        if (wanted && v != wanted) continue;
        engine e;
        const char *why = load(v, &e);
        if (why) {
            printf("{\"variant\": \"%s\", \"skipped\": ", v->name);
            print_string(why);
            end_line();
        } else if (passes_vectors(&e, folder)) {
            passed++;
        } else {
            failed++;
        }
    }
    return passed && !failed ? 0 : FAILED_CHECK;
}
