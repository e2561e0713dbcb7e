// A doctest suite. After each failed check it looks for a debugger, and stops if it finds one.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <csignal>

static int *volatile nowhere;

extern "C" void faults() {
    *nowhere = 1; // @faults
}

extern "C" void traps() {
    std::raise(SIGTRAP); // @traps
}

TEST_CASE("fails twice") {
    CHECK(1 == 2);
    CHECK(2 == 3);
}

TEST_CASE("fails for good") { REQUIRE(1 == 2); }
TEST_CASE("faults") { faults(); }
TEST_CASE("traps") { traps(); }
