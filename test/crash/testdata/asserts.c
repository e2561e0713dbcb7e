/* At -Os, both assertions end in the same call. */
#include <assert.h>

int main(int argc, char **argv)
{
    assert(*argv[argc - 1] != 'a');
    assert(*argv[argc - 1] != 'b');
    return 0;
}
