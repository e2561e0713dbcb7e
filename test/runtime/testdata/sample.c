/* Interrupts the C library at many random instructions, and checks the stack that is
 * captured there. Prints how many samples there were, how many reached main, and how
 * many of those went on to a wrong frame. */
#define _GNU_SOURCE
#include <fnmatch.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "backtrail.h"

#define DEEPEST 200
#ifdef __arm__
#define THUMB_BIT ((size_t)1)
#else
#define THUMB_BIT ((size_t)0)
#endif

static void *outer[DEEPEST];
static int outer_count;
static volatile int working, samples, whole, wrong, sink;

/* One shot at a time, so that the work moves on between samples however slow they are. */
static void arm_timer(void)
{
    struct itimerval timer = {{0, 0}, {0, 200}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void on_tick(int number)
{
    void *pcs[DEEPEST];
    int count, i = 0;
    if (!working)
        return;
    count = backtrail_capture(pcs, DEEPEST);
    while (i < count && pcs[i] != outer[1])
        i++;
    samples += number != 0;
    whole += i < count;
    wrong += i < count && (count - i != outer_count - 1 || memcmp(pcs + i, outer + 1, (size_t)(count - i) * sizeof *pcs) != 0);
    if (i == count && getenv("SHOW_MISSES") != NULL)
        backtrail_print(2);
    arm_timer();
}

static int compare(const void *a, const void *b) { return strcmp((const char *)a, (const char *)b); }

__attribute__((noinline)) static void use_the_library(unsigned seed)
{
    char words[16][48], *copy;
    time_t when = (time_t)seed * 9973;
    regex_t pattern;
    int i;
    for (i = 0; i < 16; i++)
        snprintf(words[i], sizeof *words, "%g %x %-9s", rand_r(&seed) / 7.0, seed, "word");
    qsort(words, 16, sizeof *words, compare);
    sink += (int)strtod(words[3], NULL) + sscanf(words[4], "%*f %x", &seed) + fnmatch("*[0-9]?w*", words[5], 0);
    sink += (int)strftime(words[0], sizeof *words, "%c", gmtime(&when));
    copy = (char *)realloc(strdup(words[1]), 100 + seed % 5000);
    if (regcomp(&pattern, "([0-9]+|[a-f]{2,4})\\.*e\\+", REG_EXTENDED) == 0) {
        sink += regexec(&pattern, copy, 0, NULL, 0);
        regfree(&pattern);
    }
    free(copy);
}

__attribute__((noinline)) static void work(int wanted)
{
    unsigned round = 0;
    outer_count = backtrail_capture(outer, DEEPEST);
    if (outer[1] != (void *)((size_t)__builtin_return_address(0) & ~THUMB_BIT))
        exit(1);
    for (working = 1, arm_timer(); samples < wanted;)
        use_the_library(round++);
    working = 0;
}

int main(int argc, char **argv)
{
    signal(SIGALRM, on_tick);
    work(atoi(argv[argc - 1]));
    printf("%d %d %d\n", samples, whole, wrong);
    return 0;
}
