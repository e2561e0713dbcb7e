// Leaves frames by exceptions, for which clang runs no exit hook.
#ifndef ATTRIBUTE
#define ATTRIBUTE __attribute__((noinline))
#endif

volatile int sink = 1;

ATTRIBUTE static void tidy() { sink = sink + 1; }

struct Guard {
    ATTRIBUTE ~Guard() { tidy(); }
};

ATTRIBUTE static void raise() { if (sink) throw 1; }

ATTRIBUTE static void guarded()
{
    Guard guard;
    raise();
}

ATTRIBUTE static void outer() { guarded(); }
ATTRIBUTE static void handle() { sink = sink + 1; }

ATTRIBUTE static void rethrow()
{
    try {
        raise();
    } catch (int) {
        handle();
        throw;
    }
}

__attribute__((noinline)) static void after() { sink = sink + 1; }

int main()
{
    for (int i = 0; i < 2; i++) {
        try {
            outer();
        } catch (int) {
            handle();
        }
    }
    try {
        rethrow();
    } catch (int) {
    }
    after();
}
