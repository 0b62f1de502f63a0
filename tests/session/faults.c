/* Loaded with LD_PRELOAD: counts a process's writes below one folder, SQLite's included, and sabotages one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shared with faults.py through the file that FAULT_PLAN names. A `fault` of 0 is kill -9. */
static struct { int64_t seen, at, fault, struck; char folder[1024]; } *plan;

__attribute__((constructor)) static void load(void) {
    const char *path = getenv("FAULT_PLAN");
    int descriptor = path ? open(path, O_RDWR) : -1;
    if (descriptor < 0) return;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
}

/* A full disk stays full, and refuses only what needs more of it. An I/O error strikes once. */
static int fails(const char *path, int grows) {
    if (!plan || !plan->folder[0] || strncmp(path, plan->folder, strlen(plan->folder))) return 0;
    int64_t number = __atomic_add_fetch(&plan->seen, 1, __ATOMIC_SEQ_CST);
    if (plan->fault == ENOSPC ? number < plan->at || !grows : number != plan->at) return 0;
    plan->struck = 1;
    if (!plan->fault) kill(getpid(), SIGKILL);
    errno = plan->fault;
    return 1;
}

static int fails_on(int descriptor, int64_t end) {
    char link[32], path[4096] = "";
    struct stat status;
    if (!plan || !plan->folder[0]) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || fstat(descriptor, &status)) return 0;
    return fails(path, end > status.st_size);
}

#define WRAP(type, name, parameters, arguments, failing) \
    type name parameters { return (failing) ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; }

WRAP(ssize_t, write, (int d, const void *b, size_t n), (d, b, n), fails_on(d, INT64_MAX))
WRAP(ssize_t, pwrite, (int d, const void *b, size_t n, off_t at), (d, b, n, at), fails_on(d, at + n))
WRAP(ssize_t, pwrite64, (int d, const void *b, size_t n, off64_t at), (d, b, n, at), fails_on(d, at + n))
WRAP(int, ftruncate64, (int d, off64_t size), (d, size), fails_on(d, 0))
WRAP(int, fsync, (int d), (d), fails_on(d, 0))
WRAP(int, fdatasync, (int d), (d), fails_on(d, 0))
WRAP(int, mkdir, (const char *p, mode_t mode), (p, mode), access(p, F_OK) && fails(p, 1))
WRAP(int, rename, (const char *p, const char *q), (p, q), fails(q, 0))
WRAP(int, link, (const char *p, const char *q), (p, q), fails(q, 1))
WRAP(int, unlink, (const char *p), (p), fails(p, 0))

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (flags & O_CREAT && access(path, F_OK) && fails(path, 1)) return -1;
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
}
