/* Errors, the clock, and lines of JSON. */

enum { FAILED_CHECK = 1, BAD_INPUT = 2 };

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
