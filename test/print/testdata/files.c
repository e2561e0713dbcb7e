// See shop.cpp for the lines at the end. other.c is the program's second file.
#include <stdlib.h>
#include <unistd.h>

struct opaque;
struct stat { int own; } stat = {4};
enum level { LOW = -1, HIGH = 3 };
extern int table[];
extern struct opaque *handle;
static int count = 1;
long double wide = 2.5;
int other(void);

static void fail(int depth, enum level level) {
    enum { NEAR = 8 } near = NEAR;
    if (depth == 0) abort();
    fail(depth - 1, level + near - NEAR);
}

int main(int argc, char **argv) {
    int pid = 77;
    optind = 3 + !handle + count + other() + !argv - argc + table[0] - 1;
    fail(2, HIGH);
    return pid;
}

//? depth ==> 0
//? pid ==> 77
//? level == HIGH ==> 1
//? near == NEAR ==> 1
//? count ==> 1
//? 'other.c'::count ==> 2
//? tid ==> 5
//? table ==> {1, 2, 3}
//? handle->secret ==> 42
//? stat.own + sizeof(struct stat) ==> 8
//? optind ==> 5
//? argv[0]@1 ==> {0x* "*files"}
//? argv[argc + 1] ==> 0x* <environment>
//? (double)wide * 2 ==> 5
//? wide * 2 ==> !there is no arithmetic in long double*
//? main ==> 0x* <main>
//? $sp > 0 && $pc != 0 ==> 1
//? $nothing ==> !*has no register*
