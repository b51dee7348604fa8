/* native_guest LIBRARY [steps] < SAMPLE: scores one sample, as one stretch of the trace or as one for each step.
 * Prints the scores on one line, then the name of each step. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "radaredge.h"

#define FROM_LIBRARY(name) ((__typeof__(name) *)dlsym(library, #name))

/* radaredge_time_steps reads the clock before its first step and after each. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now) {
    *now = (struct timespec){0};
    getppid();
    return 0;
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) return fputs(dlerror(), stderr), 1;
    const radaredge_model *model = FROM_LIBRARY(radaredge_describe)();
    __typeof__(radaredge_run) *run = FROM_LIBRARY(radaredge_run);
    float *sample = calloc(model->sample_floats, sizeof(float)), scores[model->class_count];
    double nanoseconds[model->step_count];
    void *arena = malloc(model->arena_bytes);
    if (fread(sample, sizeof(float), model->sample_floats, stdin) != model->sample_floats) return 1;
    if (run(NULL, 0, NULL, NULL, NULL, 0)) return 1;

    int status;
    if (count > 2) {
        status = FROM_LIBRARY(radaredge_time_steps)(sample, nanoseconds, arena, model->arena_bytes);
    } else {
        getppid();
        status = run(sample, 1, scores, NULL, arena, model->arena_bytes);
    }
    getsid(0);

    for (size_t i = 0; count == 2 && i < model->class_count; i++) printf("%.9g ", scores[i]);
    for (size_t i = 0; i < model->step_count; i++) printf("\n%s", model->steps[i]);
    return status;
}
