// Has glog, Abseil or Boost print a trace, by the first letter of its argument.
#include <absl/debugging/failure_signal_handler.h>
#include <boost/stacktrace.hpp>
#include <glog/logging.h>

#include <iostream>

static void store(char how) {
    if (how == 'b')
        std::cerr << boost::stacktrace::stacktrace(); // @boost
    if (how == 'f')
        LOG(FATAL) << "gave up"; // @fatal
    if (how != 'b')
        __asm__ volatile("movl $1, 0"); // @store
}

static void parse(char how) {
    store(how); // @parse
}

int main(int, char **argv) {
    char how = argv[1][0];
    if (how == 'g' || how == 'f')
        google::InitGoogleLogging(argv[0]);
    if (how == 'g')
        google::InstallFailureSignalHandler();
    if (how == 'a')
        absl::InstallFailureSignalHandler({});
    parse(how); // @main
}
