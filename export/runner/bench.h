/* The command `bench`. It prints the same lines as edge/benchmark.py's `measure`. */

enum { SLICES = 10, KEPT_TIMES = 16384, MIN_CALLS = 10, MAX_THREADS = 256 };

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
        if (score(&w.engine, w.samples + w.next * w.engine.model->sample_floats) == RADAREDGE_BAD_SAMPLE)
            fail(BAD_INPUT, "sample %zu " OUT_OF_RANGE, w.next);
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

static float *read_all(vector_file f, size_t *count) {
    char *samples = NULL;
    for (*count = 0;; ++*count) {
        if (!(samples = realloc(samples, (*count + 1) * f.bytes))) fail(FAILED_CHECK, "out of memory");
        f.record = samples + *count * f.bytes;
        if (!read_next(&f)) break;
    }
    if (!*count) fail(BAD_INPUT, "%s: holds no samples", f.name);
    return (float *)samples;
}

static int bench(const struct variant *wanted, const char *path, int threads, double seconds) {
    double start_s = now_s();
    engine e = choose(wanted);
    double load_ms = (now_s() - start_s) * 1e3;
    if (!passes_vectors(&e, NULL)) return FAILED_CHECK;

    size_t count, sample_bytes = e.model->sample_floats * sizeof(float);
    const float *samples = read_all(path ? (vector_file){path, open_input(path), sample_bytes} : open_samples(&e, NULL), &count);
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
