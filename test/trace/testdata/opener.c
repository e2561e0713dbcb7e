/* Calls a library's entry, having opened it as the first argument says, and ends as the third says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *library = strcmp(argv[1], "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW)
                                                     : dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0));

    ((void (*)(void))dlsym(library, "entry"))();
    if (argc > 3 && strcmp(argv[3], "dlclose") == 0)
        dlclose(library);
    if (argc > 3)
        _exit(0);
    return 0;
}
