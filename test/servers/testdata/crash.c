#include "store.h"

int main(void) {
    store(&(struct order){0}); /* @main */
    return 0;
}
