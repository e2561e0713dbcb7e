/* Stores, results and divisions, whose values the source gives. */
#include <stdlib.h>
#include <string.h>

struct point { int x, y; };
struct shape { char name[8]; struct point corners[3]; union { int i; float f; } tag; };
struct node { struct node *next; long weight; };
struct big { long words[5]; };
enum colour { RED, GREEN };

int table[4];
struct point origin;

int million(int n) { return n * 1000000; }
int negative(void) { return -50000; }
unsigned large(void) { return 4000000000u; }
long long wide(void) { return 1LL << 40; }
double half(double x) { return x / 2; }
char letter(void) { return 'q'; }
enum colour green(void) { return GREEN; }
const char *word(void) { return "hello"; }
struct point corner(void) { return (struct point){3, -4}; }
struct big five(void) { return (struct big){{1, 2, 3, 4, 5}}; }
void nothing(void) {}

int results(const char *text)
{
    int (*pointer)(void) = negative;
    million(5);
    pointer();
    large();
    wide();
    half(5);
    letter();
    green();
    word();
    corner();
    five();
    nothing();
    return strlen(text) * million(3);
}

void stores(struct point *p, int *numbers, struct node *list, int i)
{
    static int calls[2]; /* @stores */
    int a[4];
    struct shape s;
    a[2] = 5000000;
    a[i] = -50000;
    s.corners[1].y = a[2];
    s.tag.i = 0;
    p->y = 8;
    *numbers = 9;
    numbers[i] = 10;
    list->next->weight = 11;
    table[i] = 12;
    origin.y = 13;
    calls[1] = 14;
}

long divides(long a, long b, unsigned c, unsigned d) { return a / b + c / d; }

int main(void)
{
    struct point point = {1, 2};
    struct node last = {0}, first = {&last};
    stores(&point, calloc(4, sizeof(int)), &first, 3);
    divides(-100, 7, 4000000000u, 3);
    return results("four") != 12000000;
}
