/* Variables of every kind. A comment of the form "name = value" gives what a report must show. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define APART __attribute__((noinline))
#define KEEP(x) __asm__ volatile("" : : "r"(&(x)) : "memory")

enum colour { RED, GREEN, BLUE = -2 };
enum mode { READ = 1, WRITE = 2, APPEND = 8 };
struct point { int x, y; };
struct flags { unsigned low : 3; int negative : 5; bool set : 1; unsigned long long wide : 40; enum mode mode : 4; };
struct __attribute__((packed)) tight { char tag; unsigned across : 30; unsigned rest : 10; };
union number { int whole; unsigned char bytes[4]; };
struct node { const char *name; struct point at; struct { short inner; }; struct node *next; };

int *volatile nowhere;
volatile int seed = 7;

APART int crash(int n)
{
    *nowhere = n;
    return n + seed;
}

APART int aggregates(int count, struct point by_value)
{
    struct point corner = {3, -4};                  // corner = {x = 3, y = -4}
    struct flags flags = {5, -9, true, 1099511627775, APPEND}; // flags = {low = 5, negative = -9, set = true, wide = 1099511627775, mode = APPEND}
    struct tight tight = {'t', 1000000001, 1023};   // tight = {tag = 116 't', across = 1000000001, rest = 1023}
    union number number = {0x01020201};             // number = {whole = 16908801, bytes = {1, 2, 2, 1}}
    struct node node = {NULL, {1, 2}, {9}, NULL};   // node = {name = 0x0, at = {x = 1, y = 2}, {inner = 9}, next = 0x0}
    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};        // grid = {{1, 2, 3}, {4, 5, 6}}
    int zeros[500] = {1};                           // zeros = {1, 0 <repeats 499 times>}
    char text[32] = "tab\t\"caf\xc3\xa9\" \xff\x1b";  // text = "tab\t\"café\" \377\033"
    char full[3] = {'a', 'b', 'c'};                 // full = "abc"
    wchar_t wide[] = L"wide \u00e9";                // wide = "wide é"
    const char *pointer = "pointed at";             // pointer = ADDRESS "pointed at"
    const char *wild = (const char *)8;             // wild = 0x8 <unreadable>
    int (*function)(int) = crash;                   // function = ADDRESS <crash>
    static short kept = -12;                        // kept = -12
    int varying[count];                             // varying = {0, 10, 20}
    for (int i = 0; i < count; i++)
        varying[i] = 10 * i;
    KEEP(corner); KEEP(flags); KEEP(tight); KEEP(number); KEEP(node); KEEP(grid); KEEP(zeros); KEEP(text); KEEP(full);
    KEEP(wide); KEEP(pointer); KEEP(wild); KEEP(function); KEEP(kept); KEEP(varying);
    return crash(count) + by_value.x + by_value.y + varying[seed % 3]; // by_value = {x = 7, y = 8}
}

APART int scalars(void)
{
    bool yes = true;                                // yes = true
    char letter = 'd';                              // letter = 100 'd'
    signed char minus = -1;                         // minus = -1 '\377'
    short least = -32768;                           // least = -32768
    uint64_t most = UINT64_MAX;                     // most = 18446744073709551615
    float third = 1.0f / 3;                         // third = 0.33333334
    double large = 6.02e23;                         // large = 6.02e+23
    long double longest = -2.5L;                    // longest = -2.5
    double complex wave = 1.5 + 2 * I;              // wave = 1.5 + 2i
    enum colour colour = BLUE;                      // colour = BLUE
    enum colour stray = 77;                         // stray = 77
    enum mode mode = READ | APPEND;                 // mode = (READ | APPEND)
    KEEP(yes); KEEP(letter); KEEP(minus); KEEP(least); KEEP(most); KEEP(third); KEEP(large); KEEP(longest);
    KEEP(wave); KEEP(colour); KEEP(stray); KEEP(mode);
    return aggregates(seed - 4, (struct point){seed, seed + 1}) + 1;
}

/* These are used after the call, so they live in registers that callees save, or in pieces. */
APART double kept_in_registers(long long big, double real, float small)
{
    int result = scalars();                         // big = 30064771077
    return result * real + small + big;             // real = 1.75
}                                                   // small = 3.5

static inline __attribute__((always_inline)) int folded(int doubled)
{
    return (int)kept_in_registers(((long long)seed << 32) + 5, seed / 4.0, seed / 2.0f) + doubled; // doubled = 14
}

/* This one is dead by the time of the call, so only its caller can say what it was. */
APART int passed_on(int dead)
{
    return folded(dead * 2) + 1;
}

int main(void)
{
    int start = seed;
    return passed_on(start) + start;
}
