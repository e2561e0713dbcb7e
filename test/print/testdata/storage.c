// This is built twice, with NAME as linked and as loaded.
#define PASTE(a, b) a##b
#define SETTER(name) PASTE(set_, name)

__thread int NAME = -1;

void SETTER(NAME)(int value) { NAME = value; }
