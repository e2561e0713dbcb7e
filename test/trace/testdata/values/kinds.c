/* Each call in main is followed by what the trace must show of it. * stands for an address, and ? marks a value that may be left out. */
#include <complex.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
/* The optimizer must take a value as used, and know nothing of another. */
#define USE(value) ({ __typeof__(value) copy = (value); __asm__ volatile("" : : "m"(copy)); })
#define HIDE(value) ({ __typeof__(value) volatile hidden = (value); hidden; })

enum color { RED, GREEN, BLUE = -5 };
enum mode { READ = 1, WRITE = 2, APPEND = 4 };
struct point { int x, y; };
struct mixed { double weight; char tag; short count; };
struct floats { float a, b, c; };
struct big { long a, b, c; const char *name; };
struct flags { unsigned low : 3; int signs : 5; unsigned long high : 40; };
struct __attribute__((packed)) packed { char tag; long wide; };
struct pair { long first, second; };
struct nested { struct point corner; short sides[2]; };
union either { long whole; double real; };

KEEP int t_integers(signed char a, unsigned short b, int c, long d, uint64_t e, bool f) { USE(a); USE(b); USE(c); USE(d); USE(e); USE(f); return c; }
KEEP double t_floats(float a, int n, double b) { USE(a); USE(n); return b * 2; }
KEEP enum color t_enums(enum color c, enum mode m) { USE(m); return c; }
KEEP const char *t_string(const char *text) { USE(text); return text; }
KEEP void t_bytes(const unsigned char *text, const unsigned char *data, void *none) { USE(text); USE(data); USE(none); }
KEEP struct point t_point(struct point p) { return (struct point){p.y, p.x}; }
KEEP struct mixed t_mixed(struct mixed m, int after) { USE(after); m.count++; return m; }
KEEP struct floats t_three(struct floats f, double after) { USE(after); f.c = -f.c; return f; }
KEEP struct big t_big(int before, struct big b, int after) { b.a += before + after; return b; }
KEEP void t_flags(struct flags f, struct packed p, int after) { USE(f); USE(p); USE(after); }
KEEP void t_nested(struct nested n, union either u, double after) { USE(n); USE(u); USE(after); }
KEEP long t_many(long a, long b, long c, long d, long e, long f, long g, long h, char i, int j) { return a + b + c + d + e + f + g + h + i + j; }
KEEP float t_many_floats(double a, double b, double c, double d, double e, double f, double g, double h, float i, double j) { return a + b + c + d + e + f + g + h + i + j; }
KEEP void t_no_room(long a, long b, long c, long d, long e, struct pair p, long f, struct pair q, int g) { USE(a + b + c + d + e + f + g); USE(p); USE(q); }
KEEP __int128 t_wide(int a, __int128 w, long double l, int after) { USE(a); USE(l); USE(after); return -w; }
KEEP double complex t_complex(float complex f, double complex d) { USE(f); return d; }
KEEP int t_assigned(int a, int b) { a = b; b = 7; return a * b + HIDE(a); }
KEEP int t_unused(int unused, int used) { (void)unused; return used + 1; }
KEEP int t_variadic(const char *format, ...) { va_list all; va_start(all, format); int n = va_arg(all, int); va_end(all); return n; }
KEEP int t_address(int n, double d) { int *volatile p = &n; double *volatile q = &d; return *p + (int)*q; }
#ifdef __x86_64__
__attribute__((ms_abi))
#endif
KEEP int t_foreign(int a, double d, int b) { USE(d); return a - b; }
KEEP struct big t_deep(int n) { if (n == 0) return (struct big){0, 0, 0, NULL}; struct big inner = t_deep(HIDE(n - 1)); return (struct big){inner.a + 1, n, 0, "up"}; }

/* An optimizer may drop, split or fix the parameters of these, and drop their results. */
static __attribute__((noinline)) int t_constant(int fixed, int varies) { return HIDE(fixed) * varies; }
static __attribute__((noinline)) long t_split(int unused, const struct pair *p, int n) { (void)unused; return p->first * n + p->second; }
static __attribute__((noinline)) int t_reset(int n) { int count = n; n = 0; USE(count); return HIDE(n); }
static __attribute__((noinline)) int t_ignored(int unused, int n) { (void)unused; USE(n); return n * 1000 + 1; }

int main(void)
{
    long page = sysconf(_SC_PAGESIZE);
    char *edge = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), text[300] = "";
    struct pair pair = {HIDE(3), HIDE(4)};

    USE(t_integers(-1, 65535, -3, -4000000000, UINT64_MAX, true)); // a=-1 '\377' | b=65535 | c=-3 | d=-4000000000 | e=18446744073709551615 | f=true | -3
    USE(t_floats(1.5f, 2, -0.1)); // a=1.5 | n=2 | b=-0.1 | -0.2
    USE(t_enums(BLUE, READ | APPEND)); // c=BLUE | m=(READ | APPEND) | BLUE
    USE(t_string("tab\t\"é\"\033")); // text="tab\t\"é\"\033" | "tab\t\"é\"\033"
    USE(t_string(NULL)); // text=0x0 | 0x0
    errno = EDOM;
    USE(t_string((char *)1)); // text=0x1 | 0x1
    USE(t_string((char *)-1)); // text=0xffffffffffffffff | 0xffffffffffffffff
    if (HIDE(errno) != EDOM)
        return 1;
    mprotect(edge += page, page, PROT_NONE);
    USE(t_string(edge)); // text=* | *
    USE(t_string(memcpy(edge - 3, "end", 3))); // text="end"... | "end"...
    USE(t_string(memcpy(edge - 3, "ok", 3))); // text="ok" | "ok"
    USE(t_string(memset(text, 'x', 299))); // text="xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"... | "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"...
    t_bytes((const unsigned char *)"text", (const unsigned char *)"\x01\xff", NULL); // text="text" | data=* | none=0x0
    USE(t_point((struct point){1, -2})); // p={x = 1, y = -2} | {x = -2, y = 1}
    USE(t_mixed((struct mixed){2.5, 'a', 7}, 9)); // m={weight = 2.5, tag = 97 'a', count = 7} | after=9 | {weight = 2.5, tag = 97 'a', count = 8}
    USE(t_three((struct floats){1, 2, 3}, 4)); // f={a = 1, b = 2, c = 3} | after=4 | {a = 1, b = 2, c = -3}
    USE(t_big(10, (struct big){1, 2, 3, "big"}, 20)); // before=10 | b={a = 1, b = 2, c = 3, name = "big"} | after=20 | {a = 31, b = 2, c = 3, name = "big"}
    t_flags((struct flags){5, -3, 1l << 39}, (struct packed){'p', 77}, 6); // f={low = 5, signs = -3, high = 549755813888} | ?p={tag = 112 'p', wide = 77} | after=6
    t_nested((struct nested){{1, 2}, {3, 4}}, (union either){5}, 6.5); // n={corner = {x = 1, y = 2}, sides = {3, 4}} | u={...} | after=6.5
    USE(t_many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)); // a=1 | b=2 | c=3 | d=4 | e=5 | f=6 | g=7 | h=8 | i=9 '\t' | j=10 | 55
    USE(t_many_floats(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)); // a=1 | b=2 | c=3 | d=4 | e=5 | f=6 | g=7 | h=8 | i=9 | j=10 | 55
    t_no_room(1, 2, 3, 4, 5, (struct pair){6, 7}, 8, (struct pair){9, 10}, 11); // a=1 | b=2 | c=3 | d=4 | e=5 | p={first = 6, second = 7} | f=8 | q={first = 9, second = 10} | g=11
    USE(t_wide(1, (__int128)1 << 100, 0.25L, 2)); // a=1 | ?w=1267650600228229401496703205376 | l=0.25 | after=2 | -1267650600228229401496703205376
    USE(t_complex(1 + 2 * I, 3 + 4 * I)); // ?f=1 + 2i | d=3 + 4i | 3 + 4i
    USE(t_assigned(1, 2)); // ?a=1 | ?b=2 | ?16
    USE(t_unused(5, 6)); // ?unused=5 | used=6 | 7
    USE(t_variadic("%d", 12)); // ?format="%d" | 12
    USE(t_address(3, 4.5)); // n=3 | d=4.5 | 7
    USE(t_foreign(5, 1.5, 2)); // ?a=5 | ?d=1.5 | ?b=2 | ?3
    USE(t_deep(1)); // n=1 | {a = 1, b = 1, c = 0, name = "up"}
    // t_deep: n=0 | {a = 0, b = 0, c = 0, name = 0x0}
    USE(t_constant(6, HIDE(7))); // ?fixed=6 | varies=7 | 42
    USE(t_split(HIDE(1), &pair, HIDE(5))); // ?unused=1 | ?p=* | n=5 | 19
    USE(t_reset(HIDE(4))); // ?n=4 | 0
    t_ignored(HIDE(8), HIDE(9)); // ?unused=8 | n=9 | ?9001
    return 0;
}
