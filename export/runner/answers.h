/* The commands `classify` and `stream`. */

#define OUT_OF_RANGE "holds NaN, infinity or a magnitude above 1e12"

static void print_label(const engine *e) {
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
    print_string(is_unknown(e) ? UNKNOWN : e->model->classes[best]);
    fputs(", \"confidence\": ", stdout);
    print_number(confidence);
}

static void print_scores(const engine *e) {
    for (size_t i = 0; i < e->model->class_count; i++) {
        fputs(i ? ", " : ", \"scores\": [", stdout);
        print_number(e->scores[i]);
    }
    putchar(']');
    if (e->model->extra_count) {
        fputs(", \"unknown_score\": ", stdout);
        print_number(e->extras[0]);
    }
}

static int classify(engine e, const char *path, framing sent) {
    source input = open_source(path, sent, e.model->sample_floats);
    int status = 0;
    for (unsigned long long frame = 0; read_frame(&input, e.sample); frame++) {
        double start_s = now_s();
        int refused = score(&e, e.sample);
        printf("{\"frame\": %llu, \"variant\": \"%s\", \"time_us\": %.2f, ", frame, e.variant->name,
               (now_s() - start_s) * 1e6);
        /* One bad frame must not stop a live stream. */
        if (refused) {
            printf("\"error\": \"it %s\"", refused == RADAREDGE_NO_ANSWER ? NO_ANSWER : OUT_OF_RANGE);
            status = BAD_INPUT;
        } else {
            print_label(&e);
            print_scores(&e);
        }
        end_line();
    }
    if (input.cut_bytes)
        fail(BAD_INPUT, "%s: is cut off; its last sample has %zu of %zu bytes", path, input.cut_bytes, input.bytes);
    return status;
}

static void print_bad(unsigned long long first, unsigned long long count, const char *error) {
    printf("{\"event\": \"bad\", \"frame\": %llu, \"frames\": %llu, \"error\": \"%s\"", first, count, error);
    end_line();
}

/* The same windows and the same lines as `radaredge stream`. */
static int stream(engine e, const char *path, framing sent, int gives_events) {
    source input = open_source(path, sent, FRAME_FLOATS);
    void *state = new_state(&e);
    unsigned long long frames = 0, answers = 0, bad_frames = 0, bad_run = 0;
    end_on_signals(&input);
    if (SAMPLE_RATE_HZ > 0) fprintf(stderr, "{\"event\": \"expecting\", \"sample_rate_hz\": %.10g}\n", SAMPLE_RATE_HZ);
    int16_t *words = sends_int16(&input) ? allocate(input.bytes) : NULL;
    while (words ? read_int16(&input, words) : read_frame(&input, e.sample)) {
        int status = words ? push_int16(&e, state, words) : push(&e, state, e.sample), is_bad = status == RADAREDGE_BAD_SAMPLE;
        frames++;
        bad_frames += is_bad;
        bad_run += is_bad;
        tally.frames = frames, tally.bad_frames = bad_frames;
        if (bad_run && (!is_bad || bad_run == WINDOW_FRAMES)) {
            print_bad(frames - !is_bad - bad_run, bad_run, OUT_OF_RANGE);
            bad_run = 0;
        }
        if (status == RADAREDGE_NO_ANSWER) {
            print_bad(frames - WINDOW_FRAMES, 1, NO_ANSWER);
            bad_frames++;
        }
        if (status != RADAREDGE_OK) continue;
        answers++;
        if (gives_events) {
            detect(frames - WINDOW_FRAMES, e.scores, is_unknown(&e));
        } else {
            printf("{\"event\": \"answer\", \"frame\": %llu, ", frames - WINDOW_FRAMES);
            print_label(&e);
            end_line();
        }
    }
    close_events();
    if (bad_run) print_bad(frames - bad_run, bad_run, OUT_OF_RANGE);
    if (input.cut_bytes && !was_stopped) {
        print_bad(frames++, 1, "is cut off by the end of the input");
        bad_frames++;
    }
    if (frames && !answers)
        fail(BAD_INPUT, "%s: gave no answer: %llu of %llu frames were bad, and an answer needs %u good in a row", path,
             bad_frames, frames, WINDOW_FRAMES);
    fprintf(stderr, "{\"event\": \"totals\", \"frames\": %llu, \"answers\": %llu, \"bad_frames\": %llu}\n", frames, answers,
            bad_frames);
    return 0;
}
