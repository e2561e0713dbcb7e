/* QEMU writes a core without stopping the other threads, so the registers of one that runs may not
 * fit together. A thread that is about to crash first waits here until the main one has blocked. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void await_main_thread(void) {
    char path[64], status[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)getpid());
    while (!strstr(status, ") S ")) {
        usleep(1000);
        int file = open(path, O_RDONLY);
        if (read(file, status, sizeof status - 1) <= 0)
            _exit(99);
        close(file);
    }
}
