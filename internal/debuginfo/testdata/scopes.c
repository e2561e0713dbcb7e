#include <stddef.h>

enum level { LOW = -1, HIGH = 2 };
struct packet { char kind; unsigned urgent : 1, hops : 5; struct packet *next; enum level level; };
typedef struct packet packet_t;

int relay(const packet_t *first, size_t count) {
    char grid[2][3] = {{0}};
    int (*const handlers[2])(char, ...) = {0};
    if (count > 1) {
        long earlier = first->hops;
        count += earlier;
    }
    {
        char varying[count];
        varying[0] = grid[0][0];
        return varying[0] + !handlers[0]; /* @inner */
    }
}

int main(void) { return 0; }
