/* A qemu 7.2 plugin (API version 1) that traces an aarch64 guest with one busy thread.
 *
 * getppid() starts a stretch, and ends the one before; getsid() only ends it. In the folder $TRACE,
 *   blocks     has each translated block as its length, then its instruction words
 *   K.path     has the place in `blocks` of each block that stretch K executed
 *   stretches  has a line for each: the bytes of the distinct cache lines that it read or wrote */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { NO_REGISTERS = 0, READ_AND_WRITE = 3, GETSID = 156, GETPPID = 173, LINE_BYTES = 64 };
enum { SLOTS = 1 << 23, STEP = 2796203 }; /* of the hash set; an odd step reaches every slot */
/* Debian's Python is the only code that is linked so low. Its share is not the runtime's, and is left out. */
enum { END_OF_INTERPRETER = 1 << 24 };

struct block;
struct instruction;
size_t qemu_plugin_tb_n_insns(const struct block *);
uint64_t qemu_plugin_tb_vaddr(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t);
const void *qemu_plugin_insn_data(const struct instruction *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *, void (*)(unsigned, uint32_t, uint64_t, void *), int, int,
                                      void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t));

int qemu_plugin_version = 1;
static FILE *blocks, *path, *stretches;
static uint32_t words_written, stretch, lines_touched;
/* A hash set of cache lines. The entries of earlier stretches count as free. */
static struct {
    uint64_t line;
    uint32_t stretch;
} touched[SLOTS];

static FILE *created(const char *name) {
    char file[4096];
    snprintf(file, sizeof file, "%s/%s", getenv("TRACE"), name);
    return fopen(file, "wb");
}

static void on_execute(unsigned cpu, void *place) {
    if (path) fwrite_unlocked(&(uint32_t){(uintptr_t)place}, sizeof(uint32_t), 1, path);
}

static void on_access(unsigned cpu, uint32_t kind, uint64_t address, void *unused) {
    if (!path) return;
    uint64_t line = address / LINE_BYTES, slot = line % SLOTS;
    for (; touched[slot].stretch == stretch; slot = (slot + STEP) % SLOTS)
        if (touched[slot].line == line) return;
    if (++lines_touched > SLOTS / 4) abort();
    touched[slot].line = line;
    touched[slot].stretch = stretch;
}

static void on_translate(uint64_t id, struct block *block) {
    if (qemu_plugin_tb_vaddr(block) < END_OF_INTERPRETER) return;
    uint32_t count = qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, NO_REGISTERS, (void *)(uintptr_t)words_written);
    fwrite(&count, sizeof count, 1, blocks);
    for (uint32_t i = 0; i < count; i++) {
        struct instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        fwrite(qemu_plugin_insn_data(instruction), sizeof(uint32_t), 1, blocks);
        qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, READ_AND_WRITE, NULL);
    }
    words_written += 1 + count;
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number) {
    if (number != GETPPID && number != GETSID) return;
    if (path) {
        fclose(path);
        path = NULL;
        fprintf(stretches, "%u\n", lines_touched * LINE_BYTES);
        fflush(NULL);
    }
    if (number == GETPPID) {
        char name[32];
        snprintf(name, sizeof name, "%u.path", stretch++);
        path = created(name);
        lines_touched = 0;
    }
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    blocks = created("blocks");
    stretches = created("stretches");
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    return 0;
}
