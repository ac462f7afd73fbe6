// Preloaded into a program, this kills it just before its STEP-th flush, rename, link or removal.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void step(void) {
    static _Atomic int taken;
    if (++taken == atoi(getenv("STEP"))) kill(getpid(), SIGKILL);
}

int fsync(int descriptor) {
    step();
    return syscall(SYS_fsync, descriptor);
}

int rename(const char *from, const char *to) {
    step();
    return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    step();
    return syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int unlink(const char *path) {
    step();
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
