/* Loads, calls and unloads each library in turn. A name after a ">" first replaces the one before. */
#include <dlfcn.h>
#include <stdio.h>

static void use(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    int (*entry)(int) = (int (*)(int))dlsym(library, "entry");

    printf("%p %d\n", (void *)entry, entry(1));
    dlclose(library);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int replaces = argv[i][0] == '>';

        if (replaces && rename(argv[i] + 1, argv[i - 1]) != 0)
            return 1;
        use(argv[i - replaces]);
    }
    return 0;
}
