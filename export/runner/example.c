/* Classifies the first sample in a file of raw float32. In a bundle's lib/ folder:
 *
 *     cc example.c BOARD/libradaredge-native-fp32.a -lm -o example
 *     ./example ../vectors/samples.f32
 */
#include <stdio.h>
#include <stdlib.h>

#include "radaredge.h"

int main(int argc, char **argv) {
    const radaredge_model *model = radaredge_describe();
    if (model->interface_version != RADAREDGE_INTERFACE) {
        fprintf(stderr, "the library and radaredge.h come from different versions\n");
        return 1;
    }

    /* The caller owns all memory. Allocate once, and use it for every sample. */
    float *sample = malloc(model->sample_floats * sizeof(float));
    float *scores = malloc(model->class_count * sizeof(float));
    void *arena = malloc(model->arena_bytes);
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!sample || !file || fread(sample, sizeof(float), model->sample_floats, file) != model->sample_floats) {
        fprintf(stderr, "give a file of at least %zu float32 values\n", model->sample_floats);
        return 2;
    }
    fclose(file);

    int status = radaredge_run(sample, 1, scores, NULL, arena, model->arena_bytes);
    if (status == RADAREDGE_OK) {
        for (size_t i = 0; i < model->class_count; i++) printf("%.6f %s\n", scores[i], model->classes[i]);
    } else if (status == RADAREDGE_WRONG_CPU) {
        fprintf(stderr, "this library needs a CPU with %s\n", model->cpu_needs);
    } else {
        fprintf(stderr, "radaredge_run returned %d\n", status);
    }
    free(sample);
    free(scores);
    free(arena);
    return status != RADAREDGE_OK;
}
