/* Raw frames from a file, a pipe or a serial port, read as edge/streams/raw.py reads them. */

typedef struct {
    const struct value_type *type;
    size_t height, width; /* of chips that are sent larger than the crop; else 0 */
    long baud;            /* 0 keeps the port's rate */
} framing;

typedef struct {
    FILE *file;
    const char *path;
    framing sent;
    size_t floats, bytes; /* of a frame as the model takes it, and as it is sent */
    size_t cut_bytes;     /* of a last frame that was not whole */
    void *raw;
    int is_serial;
    char start[MARK_BYTES];
    size_t start_bytes;
} source;

static speed_t speed_of(long baud) {
#define RATE(n) case n: return B##n;
    switch (baud) {
        RATE(1200) RATE(2400) RATE(4800) RATE(9600) RATE(19200) RATE(38400) RATE(57600) RATE(115200) RATE(230400)
        RATE(460800) RATE(500000) RATE(576000) RATE(921600) RATE(1000000) RATE(1152000) RATE(1500000) RATE(2000000)
        RATE(2500000) RATE(3000000) RATE(3500000) RATE(4000000)
    }
    fail(BAD_INPUT, "--baud takes a standard rate, such as 115200 or 921600, not %ld", baud);
}

/* After a reboot a port edits lines, turns byte 3 into a signal and echoes to the sensor. */
static int set_up_port(int descriptor, const char *path, long baud) {
    struct termios port;
    /* The user's own terminal is left alone, so that Ctrl-C still works. */
    if (tcgetattr(descriptor, &port) || tcgetpgrp(descriptor) >= 0) {
        if (baud) fail(BAD_INPUT, "%s: is no serial port, so --baud does not apply", path);
        return 0;
    }
    cfmakeraw(&port);
    port.c_iflag &= ~(IXOFF | IXANY | INPCK);
    port.c_cflag |= CLOCAL | CREAD;
    if (baud) cfsetspeed(&port, speed_of(baud));
    if (tcsetattr(descriptor, TCSAFLUSH, &port)) fail(BAD_INPUT, "%s: %s", path, strerror(errno));
    return 1;
}

enum { CHIRP_WORDS = sizeof word_order / sizeof *word_order };

static int16_t word_of(const uint16_t *chirp, size_t i) { return (int16_t)(chirp[word_order[i]] << SPARE_BITS) >> SPARE_BITS; }

static float raw_value(const void *raw, size_t i, const struct value_type *type) {
    if (type->bytes == sizeof(float)) return ((const float *)raw)[i];
    if (type->bytes == 1) return (((const uint8_t *)raw)[i] - type->offset) * type->gain;
    return word_of((const uint16_t *)raw + i - i % CHIRP_WORDS, i % CHIRP_WORDS) * type->gain;
}

static double roughness(const void *raw, size_t count, size_t width, const struct value_type *type) {
    double total = 0;
    for (size_t i = width; i < count; i++) total += fabsf(raw_value(raw, i, type) - raw_value(raw, i - width, type));
    return total / (count - width);
}

/* Nine chips of 64x64 are also sixteen of 48x48. Only at their true width do rows continue each other. */
static int holds_uncropped_chips(const source *s, off_t start, off_t size) {
    if (s->sent.width || RECORDED_WIDTH <= CROP_WIDTH) return 0;
    size_t chip_bytes = s->bytes / (CROP_HEIGHT * CROP_WIDTH ?: 1) * RECORDED_HEIGHT * RECORDED_WIDTH;
    if (!size || size % chip_bytes) return 0;
    size_t bytes = size < 1 << 20 ? size : 1 << 20, count = bytes / s->sent.type->bytes;
    void *raw = allocate(bytes);
    int is_smoother = pread(fileno(s->file), raw, bytes, start) == (ssize_t)bytes &&
                      roughness(raw, count, RECORDED_WIDTH, s->sent.type) <
                          SMOOTHER_BY * roughness(raw, count, CROP_WIDTH, s->sent.type);
    free(raw);
    return is_smoother;
}

static void check_whole_frames(const source *s) {
    struct stat facts;
    if (fstat(fileno(s->file), &facts) || !S_ISREG(facts.st_mode)) return;
    off_t start = ftello(s->file), size = facts.st_size - start;
    if (holds_uncropped_chips(s, start, size))
        fail(BAD_INPUT, "%s: looks like chips of %zux%zu, not of %zux%zu; give their size with --frame-shape", s->path,
             RECORDED_HEIGHT, RECORDED_WIDTH, CROP_HEIGHT, CROP_WIDTH);
    if (size % s->bytes)
        fail(BAD_INPUT, "%s: has %lld bytes, which is not whole frames of %zu bytes of %s; see --type%s", s->path,
             (long long)size, s->bytes, s->sent.type->name, CROP_WIDTH ? " and --frame-shape" : "");
}

enum { USUAL_PIPE_BYTES = 1 << 16, MOST_PIPE_BYTES = 1 << 20 };

static source open_source(const char *path, framing sent, size_t floats) {
    if (sent.width && (!CROP_WIDTH || sent.height < CROP_HEIGHT || sent.width < CROP_WIDTH))
        fail(BAD_INPUT, "--frame-shape is for chips at least as large as the model's crop");
    size_t values = sent.width ? floats / (CROP_HEIGHT * CROP_WIDTH ?: 1) * sent.height * sent.width : floats;
    source s = {stdin, path, sent, floats, values * sent.type->bytes, .raw = allocate(values * sent.type->bytes)};
    if (strcmp(path, "-")) {
        /* Without O_NONBLOCK, opening a port waits for a carrier that a sensor never raises. */
        struct stat facts;
        int is_device = !stat(path, &facts) && S_ISCHR(facts.st_mode);
        int descriptor = open(path, O_RDONLY | O_NOCTTY | (is_device ? O_NONBLOCK : 0));
        if (descriptor < 0 || fcntl(descriptor, F_SETFL, 0) || !(s.file = fdopen(descriptor, "rb")))
            fail(BAD_INPUT, "%s: %s", path, strerror(errno));
    }
    /* A pipe of the usual size would wake its two ends many times for each large frame. Other files refuse this. */
    if (s.bytes > USUAL_PIPE_BYTES) fcntl(fileno(s.file), F_SETPIPE_SZ, s.bytes < MOST_PIPE_BYTES ? (int)s.bytes : MOST_PIPE_BYTES);
    s.is_serial = set_up_port(fileno(s.file), path, sent.baud);
    check_whole_frames(&s);
    return s;
}

static volatile sig_atomic_t was_stopped, stoppable;

/* A flag alone would be missed by a read that is just about to wait. */
static void end_input(int signal) {
    was_stopped = 1;
    dup2(open("/dev/null", O_RDONLY), stoppable);
}

/* Ctrl-C or SIGTERM ends the input, so that open events and the totals are still written. A second one kills. */
static void end_on_signals(const source *s) {
    struct sigaction action = {.sa_handler = end_input, .sa_flags = SA_RESTART | SA_RESETHAND};
    stoppable = fileno(s->file);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* Any bytes can be taken for numbers, those of a WAV or .npy file too. A frame may be shorter than a mark. */
static void check_raw(source *s, const char *bytes, size_t count) {
    while (count-- && s->start_bytes < MARK_BYTES) s->start[s->start_bytes++] = *bytes++;
    for (const struct file_mark *mark = file_marks; mark < file_marks + sizeof file_marks / sizeof *mark; mark++)
        if (mark->bytes <= s->start_bytes && !memcmp(s->start, mark->start, mark->bytes))
            fail(BAD_INPUT, "%s: its content is %s, not raw frames; radaredge predict reads such files", s->path,
                 mark->format);
}

/* Whether there was one more whole frame. */
static int read_bytes(source *s, void *frame) {
    size_t got = fread_unlocked(frame, 1, s->bytes, s->file);
    if (s->start_bytes < MARK_BYTES) check_raw(s, frame, got);
    if (got < s->bytes) {
        int hung_up = s->is_serial && errno == EIO;
        if (ferror(s->file) && !hung_up) fail(BAD_INPUT, "%s: %s", s->path, strerror(errno));
        s->cut_bytes = got;
    }
    return got == s->bytes;
}

/* Whether the frames are int16 that the model takes unscaled and whole. */
static int sends_int16(const source *s) { return s->sent.type->bytes == 2 && s->sent.type->gain == 1 && !s->sent.width; }

static int read_int16(source *s, int16_t *frame) {
    if (CHIRP_WORDS == 1) return read_bytes(s, frame);
    if (!read_bytes(s, s->raw)) return 0;
    for (size_t chirp = 0; chirp < s->floats; chirp += CHIRP_WORDS)
        for (size_t i = 0; i < CHIRP_WORDS; i++) frame[chirp + i] = word_of((const uint16_t *)s->raw + chirp, i);
    return 1;
}

static int read_frame(source *s, float *frame) {
    int as_sent = s->sent.type->bytes == sizeof(float) && !s->sent.width;
    if (!read_bytes(s, as_sent ? frame : s->raw)) return 0;
    if (s->sent.width) {
        size_t top = (s->sent.height - CROP_HEIGHT) / 2, left = (s->sent.width - CROP_WIDTH) / 2;
        for (size_t row = 0; row * CROP_WIDTH < s->floats; row++) {
            size_t channel = row / (CROP_HEIGHT ?: 1), sent_row = channel * (s->sent.height - CROP_HEIGHT) + top + row;
            for (size_t column = 0; column < CROP_WIDTH; column++)
                *frame++ = raw_value(s->raw, sent_row * s->sent.width + left + column, s->sent.type);
        }
    } else if (!as_sent) {
        for (size_t i = 0; i < s->floats; i++) frame[i] = raw_value(s->raw, i, s->sent.type);
    }
    return 1;
}
