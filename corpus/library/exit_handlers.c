/* Returning from main runs the atexit handlers, last first, with those that they add. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static void last(void) { puts("last"); }
static void added(void) { puts("added"); }

static void first(void)
{
    puts("first");
    atexit(added);
}

int main(void)
{
    int failed = atexit(last) || atexit(first);
    assert(!failed);
    return failed;
}
