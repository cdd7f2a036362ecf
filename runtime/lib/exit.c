/* Provides: abort exit _Exit atexit getenv */
#include <stdlib.h>

/* What a shell reports for a process that aborts. */
#define ABORT_STATUS 134
#define HANDLER_LIMIT 32

static void (*handlers[HANDLER_LIMIT])(void);
static unsigned char handler_count;
/* Only `atexit` writes this, so without it neither the handlers nor the test are in the program. */
static void (*before_exit)(void);

static void run_handlers(void)
{
    while (handler_count != 0)
        handlers[--handler_count]();
}

int atexit(void (*handler)(void))
{
    if (handler_count == HANDLER_LIMIT)
        return -1;
    handlers[handler_count++] = handler;
    before_exit = run_handlers;
    return 0;
}

_Noreturn void exit(int status)
{
    if (before_exit)
        before_exit();
    __builtin_exit(status);
}

_Noreturn void _Exit(int status)
{
    __builtin_exit(status);
}

_Noreturn void abort(void)
{
    __builtin_exit(ABORT_STATUS);
}

/* The environment is empty. */
char *getenv(const char *name)
{
    (void)name;
    return NULL;
}
