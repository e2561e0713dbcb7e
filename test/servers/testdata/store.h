/* Two programs share this, so that dwz moves it to a file of its own. */
struct order {
    int *quantity;
    long price, tax, discount;
    const char *customer, *street, *city;
};

static inline __attribute__((always_inline)) void store(struct order *order) {
    *order->quantity = 1; /* @store */
}
