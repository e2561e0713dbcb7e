/* A board's program that fails an assert four calls deep. docs/embedded.md tells its story.
 *
 *     backtrail runtime .
 *     $CC -Os -I. examples/thermostat.c backtrail.c -Wl,-Map=thermostat.map -s -o thermostat
 *     ./thermostat /tmp 2>&1 | backtrail decode --map thermostat.map
 *
 * Given a folder, it reports its own crash and writes a dump there.
 */
#include <assert.h>
#include <stdio.h>

#include "backtrail.h"

#define SEPARATE __attribute__((noinline))

volatile int sensor_register = 4095; /* what an unplugged sensor reads */

SEPARATE int to_celsius(int raw) {
    assert(raw < 4000);
    return raw / 16 - 55;
}

SEPARATE int read_sensor(void) {
    int celsius = to_celsius(sensor_register);
    printf("%d C\n", celsius);
    return celsius;
}

SEPARATE int wants_heat(int target) {
    return read_sensor() < target;
}

SEPARATE void regulate(int target) {
    printf("heater %s\n", wants_heat(target) ? "on" : "off");
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc > 1 && backtrail_install(argv[1]) != 0)
        perror(argv[1]);
    regulate(21);
    return 0;
}
