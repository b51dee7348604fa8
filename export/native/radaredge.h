/* The C interface of a radaredge model. It uses no heap and no threads, and keeps no state of its own. */
#ifndef RADAREDGE_H
#define RADAREDGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RADAREDGE_INTERFACE 1

enum radaredge_status {
    RADAREDGE_OK = 0,
    RADAREDGE_WRONG_CPU = 1,    /* this CPU lacks a feature in `cpu_needs` */
    RADAREDGE_BAD_ARGUMENT = 2, /* a null pointer, a wrong count, too little memory, or a state not reset */
    RADAREDGE_BAD_SAMPLE = 3,   /* NaN, infinity, or a magnitude above 1e12 */
    RADAREDGE_NO_ANSWER = 4,    /* a sample made NaN or infinity inside the model; its scores are NaN */
    RADAREDGE_WAITING = 5       /* radaredge_push took the frame, and no window ends with it */
};

typedef struct {
    int interface_version; /* RADAREDGE_INTERFACE of the library */
    size_t sample_floats;  /* I and Q count as two */
    size_t class_count;
    size_t extra_count; /* floats for each sample, the first its unknown score; or 0 */
    size_t arena_bytes;
    const char *const *classes; /* UTF-8 */
    const char *cpu_needs;
    size_t step_count;
    const char *const *steps; /* each kernel call, by the name of its last layer */
} radaredge_model;

const radaredge_model *radaredge_describe(void);

/* Scores `count` samples. Calls may run at the same time if each has an arena of its own.
 *   samples  count * sample_floats
 *   scores   count * class_count
 *   extras   count * extra_count, or NULL
 *   arena    scratch memory of any alignment and content
 * With a count of 0 it only checks the CPU. */
int radaredge_run(const float *samples, size_t count, float *scores, float *extras, void *arena,
                  size_t arena_bytes);

/* A stream of frames. Windows start at the frames 0, hop_frames, 2 * hop_frames and so on, and each gets the very
 * scores that radaredge_run gives it. For a model without windows, a frame is a whole sample. */
typedef struct {
    size_t frame_floats;
    size_t window_frames, hop_frames;
    size_t feature_floats; /* that each frame is turned into, once; 0 if frames are kept as they come */
    size_t state_bytes;
} radaredge_stream;

const radaredge_stream *radaredge_describe_stream(void);

/* Starts a stream at frame 0, and checks the CPU. `state` is memory of any alignment and content. From now on it
 * holds the stream's last frames, and must not be moved. Each stream needs its own; they may share an arena. */
int radaredge_reset(void *state, size_t state_bytes);

/* Takes the next frame, of frame_floats. RADAREDGE_OK: a window ends with it, and `scores` and `extras` (or NULL)
 * have been written as by radaredge_run. RADAREDGE_WAITING: none does. RADAREDGE_BAD_SAMPLE: it counts as lost. */
int radaredge_push(void *state, const float *frame, float *scores, float *extras, void *arena, size_t arena_bytes);

/* Takes `count` frames, and writes a row for each of the `answers` windows that end among them. That is at most
 * count / hop_frames, rounded up. `starts` (or NULL) receives their first frames. A bad frame or a window without
 * an answer shows in the status, and the rest go on. */
int radaredge_push_block(void *state, const float *frames, size_t count, float *scores, float *extras,
                         uint64_t *starts, size_t *answers, void *arena, size_t arena_bytes);

/* The same two for frames of int16, as an ADC gives them. The scores are those of the same numbers as floats. */
int radaredge_push_int16(void *state, const int16_t *frame, float *scores, float *extras, void *arena,
                         size_t arena_bytes);
int radaredge_push_block_int16(void *state, const int16_t *frames, size_t count, float *scores, float *extras,
                               uint64_t *starts, size_t *answers, void *arena, size_t arena_bytes);

/* Says that `count` frames were lost. No window spans them, and later ones start where they would have. */
int radaredge_skip(void *state, uint64_t count);

/* For self-tests: runs one sample as radaredge_run does, and opens the places where floats become int8 (the
 * inputs) and int8 becomes float (the outputs). Their order and layout are the same on every CPU.
 *   quantized  input_count: receives what the float layers made; or NULL
 *   given      input_count: then takes its place, so that the results do not depend on floats; or NULL
 *   results    output_count: receives what the int8 layers made; or NULL
 * A model without int8 layers has counts of 0. */
int radaredge_run_int8(const float *sample, const int8_t *given, int8_t *quantized, size_t input_count,
                       int8_t *results, size_t output_count, float *scores, void *arena, size_t arena_bytes);

/* Runs one sample, and writes how many nanoseconds each of the `step_count` steps took. */
int radaredge_time_steps(const float *sample, double *nanoseconds, void *arena, size_t arena_bytes);

#ifdef __cplusplus
}
#endif
#endif
